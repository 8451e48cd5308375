"""Finding, identifying and loading the pretrained model. Only `best` comes here."""

import json
import os
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import UsageError
from ..store.keys import key_of, key_of_file
from ..vision import learned

if TYPE_CHECKING:
    from .stages.best import Embeddings

LIBRARIES = ("torch", "transformers")
FILES = CONFIG, WEIGHTS = "config.json", "model.safetensors"

INSTALL = (
    "This preset needs PyTorch and transformers. In motionmask's folder, run "
    'pip install ".[learned]", or choose --preset default.'
)


def is_installed() -> bool:
    return all(map(find_spec, LIBRARIES))


def gpus() -> list[str]:
    """The GPUs that this process may use, named as in `CUDA_VISIBLE_DEVICES`."""
    if not is_installed():
        return []
    import torch

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    count = torch.cuda.device_count()
    return visible.split(",")[:count] if visible else list(map(str, range(count)))


def has_bfloat16() -> bool:
    """In hardware: emulated, it is many times slower than float32."""
    import torch

    if gpus():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def pin(settings: "Embeddings") -> "Embeddings":
    """The same settings, with the model as "name@identity" and a precision that is not "auto"."""
    if not is_installed():
        raise UsageError(INSTALL)
    name, identity, _ = _find(settings.model)
    precision = settings.precision
    if precision == "auto":
        precision = "bfloat16" if has_bfloat16() else "float32"
    return settings.model_copy(update={"model": f"{name}@{identity}", "precision": precision})


def load(settings: "Embeddings") -> "learned.sam.Sam":
    """The model of pinned settings, once in each process."""
    return _load(settings.model, settings.size, settings.precision)


@lru_cache(1)
def _load(name: str, side: int, precision: str) -> "learned.sam.Sam":
    if not is_installed():
        raise UsageError(INSTALL)
    _, _, folder = _find(name)
    import torch
    from safetensors import SafetensorError
    from transformers import Sam2VideoConfig, Sam2VideoModel, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    config = learned.sam.resized(Sam2VideoConfig.from_pretrained(folder), side)
    try:
        loaded: Any = Sam2VideoModel.from_pretrained(
            folder, config=config, dtype=torch.float32, output_loading_info=True
        )
    except SafetensorError as error:
        raise UsageError(f"The weights in {folder} are damaged ({error}).") from None
    model, report = loaded
    if report["missing_keys"]:  # They would be random.
        raise UsageError(f"The weights in {folder} are not all of SAM 2's video model.")
    return learned.sam.Sam(
        model, device="cuda" if gpus() else "cpu", bfloat16=precision == "bfloat16"
    )


def _find(model: str) -> tuple[str, str, Path]:
    """A model's name, its identity, and the folder that has its files."""
    name, wanted = model, None
    if "@" in model and not Path(model).expanduser().is_dir():
        name, wanted = model.rsplit("@", 1)
    folder = Path(name).expanduser().absolute()
    if folder.is_dir():
        name, identity = str(folder), _identify(folder)
        if wanted not in (None, identity):
            raise UsageError(f"The weights in {folder} are {identity}, not {wanted}.")
    else:
        folder = _fetch(name, wanted)
        identity = folder.name
    try:
        kind = json.loads((folder / CONFIG).read_bytes()).get("model_type")
    except ValueError as error:
        raise UsageError(f"{folder / CONFIG} is not valid JSON: {error}.") from None
    if kind != "sam2_video":
        raise UsageError(f"embeddings.model: {name} is a {kind} model, not SAM 2's video model.")
    return name, identity, folder


def _identify(folder: Path) -> str:
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise UsageError(f"embeddings.model: {folder} has no {' and no '.join(missing)}.")
    states = {folder / name: (folder / name).stat() for name in FILES}
    return key_of([_key_as_of(file, s.st_size, s.st_ctime_ns) for file, s in states.items()])


@cache
def _key_as_of(file: Path, _size: int, _changed: int) -> str:
    return key_of_file(file)


def _fetch(name: str, revision: str | None) -> Path:
    """The hub's snapshot, named after its commit. Once it is here, the hub is not asked."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    def fetch(file: str, revision: str | None) -> Path:
        cached = try_to_load_from_cache(name, file, revision=revision)
        return Path(
            cached if isinstance(cached, str) else hf_hub_download(name, file, revision=revision)
        )

    try:
        commit = fetch(CONFIG, revision).parent.name
        return fetch(WEIGHTS, commit).parent
    except Exception as error:
        raise UsageError(
            f"embeddings.model: {name} is no folder, and the Hugging Face hub did not give it "
            f"({type(error).__name__}). Name a folder with {' and '.join(FILES)}."
        ) from error
