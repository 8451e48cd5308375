"""Finding, identifying and loading the pretrained models. Only `best` comes here."""

import json
import os
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import UsageError
from ..store.keys import key_of, key_of_file
from ..vision import learned

if TYPE_CHECKING:
    from .stages.keyframes import Detections, Embeddings

S = TypeVar("S", "Detections", "Embeddings")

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


def pin(settings: S) -> S:
    """The same settings, with the model as "name@identity" and a precision that is not "auto"."""
    if not is_installed():
        raise UsageError(INSTALL)
    name, identity, _ = _find(settings.model, settings.KIND)
    precision = settings.precision
    if precision == "auto":
        precision = "bfloat16" if has_bfloat16() else "float32"
    return settings.model_copy(update={"model": f"{name}@{identity}", "precision": precision})


def load_sam(settings: "Embeddings", side: int) -> "learned.sam.Sam":
    """SAM of pinned settings for pictures of this side, once in each process."""
    return _sam(settings.model, settings.precision, side)


def load_detector(settings: "Detections") -> "learned.detector.Detector":
    """The detector of pinned settings, once in each process."""
    return _detector(settings.model, settings.precision)


def class_names(settings: "Detections") -> dict[int, str]:
    """By the detector's numbers."""
    names = json.loads((_find(settings.model, "detr")[2] / CONFIG).read_bytes())["id2label"]
    return {int(number): name for number, name in names.items()}


@lru_cache(4)
def _sam(name: str, precision: str, side: int) -> "learned.sam.Sam":
    return learned.sam.Sam(_sam_weights(name), side, _runner(precision))


@lru_cache(1)
def _sam_weights(name: str) -> Any:
    from transformers import AttentionInterface, Sam2VideoModel

    AttentionInterface.register("products", learned.running.attend_by_products)
    attention = "sdpa" if gpus() else "products"
    return _weights(Sam2VideoModel, _find(name, "sam2_video")[2], attn_implementation=attention)


@lru_cache(1)
def _detector(name: str, precision: str) -> "learned.detector.Detector":
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    config = DetrConfig.from_pretrained(folder := _find(name, "detr")[2])
    config.backbone_config = ResNetConfig(out_features=["stage4"])
    names = learned.detector.resnet_names()
    model = _weights(DetrForObjectDetection, folder, config=config, key_mapping=names)
    return learned.detector.Detector(model, _runner(precision))


def _runner(precision: str) -> "learned.running.Runner":
    return learned.running.Runner("cuda" if gpus() else "cpu", precision == "bfloat16")


def _weights(architecture: Any, folder: Path, **options: Any) -> Any:
    import torch
    from safetensors import SafetensorError
    from transformers import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        model, report = architecture.from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True, **options
        )
    except SafetensorError as error:
        raise UsageError(f"The weights in {folder} are damaged ({error}).") from None
    if report["missing_keys"]:  # They would be random.
        raise UsageError(f"The weights in {folder} are not all of {architecture.__name__}.")
    return model


def _find(model: str, wanted_kind: str) -> tuple[str, str, Path]:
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
    if kind != wanted_kind:
        raise UsageError(f"{name} is a {kind} model, not {wanted_kind}.")
    return name, identity, folder


def _identify(folder: Path) -> str:
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise UsageError(f"{folder} has no {' and no '.join(missing)}.")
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
            f"{name} is no folder, and the Hugging Face hub did not give it "
            f"({type(error).__name__}). Name a folder with {' and '.join(FILES)}."
        ) from error
