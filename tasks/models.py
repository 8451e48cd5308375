"""Finding, identifying and loading the pretrained models. Those are for `best` and `semantic`."""

import json
import os
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ..errors import UsageError
from ..store.keys import key_of, key_of_file
from ..vision import best, common, default
from . import devices
from .model_settings import Detections, Embeddings, Semantics

S = TypeVar("S", Detections, Embeddings, Semantics)

LIBRARIES = ("torch", "transformers")
FILES = CONFIG, WEIGHTS = "config.json", "model.safetensors"

INSTALL = (
    "This preset needs PyTorch and transformers. In motionmask's folder, run "
    'pip install ".[learned]", or choose --preset default.'
)

_SETTINGS = {
    "sam2_video": "embeddings.model",
    "detr": "detections.model",
    "dinov2": "semantics.model",
}
"""The setting that names each type of model."""

_SINCE_SAM_2_1 = (
    "enable_occlusion_spatial_embedding",
    "enable_temporal_pos_encoding_for_object_pointers",
)

_UNUSED_IN_COCO = {
    **{12: "street sign", 26: "hat", 29: "shoe", 30: "eye glasses", 45: "plate"},
    **{66: "mirror", 68: "window", 69: "desk", 71: "door", 83: "blender"},
}
"""COCO numbers these classes, but has no example of them."""


class _Model(NamedTuple):
    name: str
    identity: str
    folder: Path
    config: dict[str, Any]


def is_installed() -> bool:
    return all(map(find_spec, LIBRARIES))


def pin(settings: S) -> S:
    """The same settings, with the model as "name@identity", and nothing left on "auto"."""
    if not is_installed():
        raise UsageError(INSTALL)
    name, identity, *_ = _find(settings.model, settings.KIND)
    device, precision = settings.device, settings.precision
    if device == "auto":
        device = "cuda" if devices.gpus() else "cpu"
    if precision == "auto":
        precision = "bfloat16" if devices.has_bfloat16(device) else "float32"
    pinned = {"model": f"{name}@{identity}", "device": device, "precision": precision}
    return settings.model_copy(update=pinned)


def load_sam(settings: Embeddings, side: int) -> "best.sam.Sam":
    """SAM of pinned settings for pictures of this side, once in each process."""
    return _sam(settings.model, settings.device, settings.precision, side)


def load_detector(settings: Detections) -> "best.detector.Detector":
    """The detector of pinned settings, once in each process."""
    return _detector(settings.model, settings.device, settings.precision)


def load_describer(settings: Semantics) -> "default.features.Describer":
    """DINOv2 of pinned settings, once in each process."""
    return _describer(settings.model, settings.device, settings.precision)


def class_names(settings: Detections) -> dict[int, str]:
    """By the detector's numbers."""
    return _class_names(_find(settings.model, "detr").config)


def trained_classes(settings: Detections) -> dict[int, str]:
    """Those of `class_names` that it can find. For a model of COCO, they are the usual 80."""
    names = class_names(settings)
    unused = _UNUSED_IN_COCO if _UNUSED_IN_COCO.items() <= names.items() else {}
    return {n: name for n, name in names.items() if n not in unused and name != "N/A"}


@lru_cache(4)
def _sam(name: str, device: str, precision: str, side: int) -> "best.sam.Sam":
    runner = _runner(device, precision)
    return best.sam.Sam(_sam_weights(name, runner), side, runner)


@lru_cache(1)
def _sam_weights(name: str, runner: "common.running.Runner") -> Any:
    from transformers import Sam2VideoModel

    model, attention = _find(name, "sam2_video"), _attention(runner)
    return runner.prepare(_weights(Sam2VideoModel, model, attn_implementation=attention))


@lru_cache(1)
def _detector(name: str, device: str, precision: str) -> "best.detector.Detector":
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    runner, model = _runner(device, precision), _find(name, "detr")
    # Given a backbone by name, transformers may look that name up on the hub.
    others = {key: value for key, value in model.config.items() if "backbone" not in key}
    backbone = ResNetConfig.from_dict({"out_features": ["stage4"]})
    config = DetrConfig(backbone_config=backbone, **others)
    names = best.detector.resnet_names()
    weights = _weights(DetrForObjectDetection, model, config=config, key_mapping=names)
    return best.detector.Detector(runner.prepare(weights), runner)


@lru_cache(1)
def _describer(name: str, device: str, precision: str) -> "default.features.Describer":
    from transformers import Dinov2Model

    runner = _runner(device, precision)
    weights = _weights(Dinov2Model, _find(name, "dinov2"), attn_implementation=_attention(runner))
    return default.features.Describer(runner.prepare(weights), runner)


def _attention(runner: "common.running.Runner") -> str:
    from transformers import AttentionInterface

    AttentionInterface.register("products", common.running.attend_by_products)
    return "sdpa" if runner.device == "cuda" else "products"


def _runner(device: str, precision: str) -> "common.running.Runner":
    if device == "cuda":
        devices.check_gpu()
    return common.running.Runner(device, precision == "bfloat16")


def _weights(architecture: Any, model: _Model, **options: Any) -> Any:
    import torch
    from safetensors import SafetensorError
    from transformers import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    subject = f"{_SETTINGS[model.config['model_type']]}: the weights in {model.folder}"
    try:
        loaded, report = architecture.from_pretrained(
            model.folder,
            dtype=torch.float32,
            disable_mmap=True,  # Or the whole file stays in memory beside the rounded weights.
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            **options,
        )
    except SafetensorError as error:
        raise UsageError(f"{subject} are damaged ({error}).") from None
    if report["missing_keys"] or report["mismatched_keys"]:  # They would be random.
        raise UsageError(f"{subject} do not fit the model that its {CONFIG} describes.")
    return loaded


def _find(model: str, kind: str) -> _Model:
    name, wanted = model, None
    if "@" in model and not Path(model).expanduser().is_dir():
        name, wanted = model.rsplit("@", 1)
    folder = Path(name).expanduser().absolute()
    try:
        if folder.is_dir():
            identity = _identify(folder)
            if wanted not in (None, identity):
                raise UsageError(f"the weights in {folder} are {identity}, not {wanted}.")
            return _Model(str(folder), identity, folder, _read_config(folder, str(folder), kind))
        folder = _fetch(name, CONFIG, wanted)
        config = _read_config(folder, name, kind)  # First, so that no unfit weights are fetched.
        return _Model(name, folder.name, _fetch(name, WEIGHTS, folder.name), config)
    except UsageError as error:
        raise UsageError(f"{_SETTINGS[kind]}: {error}") from None


def _read_config(folder: Path, name: str, kind: str) -> dict[str, Any]:
    """Refuses a model that the stages cannot run."""
    try:
        config = dict(json.loads((folder / CONFIG).read_bytes()))
        _class_names(config)
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"{folder / CONFIG} is no model's configuration: {error}.") from None
    if config.get("model_type") != kind:
        raise UsageError(f"{name} is a {config.get('model_type')} model, not {kind}.")
    if not all(config.get(flag, True) for flag in _SINCE_SAM_2_1):
        raise UsageError(
            f"{name} is SAM 2.0, and the tracker needs SAM 2.1, such as facebook/sam2.1-hiera-tiny."
        )
    if kind == "dinov2" and (config.get("hidden_size"), config.get("patch_size")) != (384, 14):
        raise UsageError(f"{name} is not of the size of facebook/dinov2-small.")
    if kind == "detr" and (backbone := _backbone(config)) != "resnet50":
        raise UsageError(
            f"{name} has the backbone {backbone}, and only DETR on a plain ResNet-50 can be "
            "loaded, such as facebook/detr-resnet-50."
        )
    return config


def _backbone(config: dict[str, Any]) -> str:
    """As timm names it. Each generation of transformers records it in another way."""
    own = config.get("backbone_config") or config | {"model_type": "timm_backbone"}
    if (kind := own.get("model_type")) == "timm_backbone":
        kind = own.get("backbone") or "resnet50"
    elif kind == "resnet":
        layers_per_block = 2 if own.get("layer_type") == "basic" else 3
        kind = f"resnet{2 + layers_per_block * sum(own.get('depths', (3, 4, 6, 3)))}"
    return f"{kind} with dilation" if config.get("dilation") else str(kind)


def _class_names(config: dict[str, Any]) -> dict[int, str]:
    names = config.get("id2label") or {0: "LABEL_0", 1: "LABEL_1"}  # As transformers assumes.
    return {int(number): str(name) for number, name in names.items()}


def _identify(folder: Path) -> str:
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise UsageError(f"{folder} has no {' and no '.join(missing)}.")
    states = {folder / name: (folder / name).stat() for name in FILES}
    return key_of([_key_as_of(file, s.st_size, s.st_ctime_ns) for file, s in states.items()])


@cache
def _key_as_of(file: Path, _size: int, _changed: int) -> str:
    return key_of_file(file)


def _fetch(name: str, file: str, revision: str | None) -> Path:
    """The hub's snapshot, named after its commit. Once the file is here, the hub is not asked."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, file, revision=revision)
        return Path(
            cached if isinstance(cached, str) else hf_hub_download(name, file, revision=revision)
        ).parent
    except Exception as error:
        raise UsageError(
            f"{name} is no folder, and the Hugging Face hub did not give its {file} "
            f"({type(error).__name__}). Name a folder with {' and '.join(FILES)}."
        ) from error
