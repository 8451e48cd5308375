"""The settings of the stages that run a pretrained model."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from pydantic import Field

from .stage import StageSettings


class ModelSettings(StageSettings):
    KIND: ClassVar[str]
    """The `model_type` in its configuration."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    """With "auto", cuda where the workers have a GPU. In `best`, all models follow SAM."""

    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """With "auto", bfloat16 if this machine's device has it. In `best`, all follow SAM."""


class Detections(ModelSettings):
    """The things that a detector finds in each keyframe, whether they move or not."""

    KIND = "detr"

    model: str = Field(
        default="facebook/detr-resnet-50@1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b", min_length=1
    )
    """A name on the Hugging Face hub, perhaps with @revision, or a folder that has its files."""

    pixels: int = Field(default=854 * 480, ge=64 * 64, le=1333 * 800)
    """The size of the detector's input, as width times height. More finds smaller things."""


class Embeddings(ModelSettings):
    """What SAM 2.1 sees in each whole keyframe. The later stages use the same model."""

    KIND = "sam2_video"

    model: str = Field(
        default="facebook/sam2.1-hiera-tiny@de431c4043854a71d8101e17995dfe596bf101a5", min_length=1
    )
    """A name on the Hugging Face hub, perhaps with @revision, or a folder that has its files."""

    size: int = Field(default=448, ge=128, le=1024, multiple_of=32)
    """The side of the model's input, a multiple of 32. The cost grows with its square or faster."""


class Semantics(ModelSettings):
    """What DINOv2 sees in each patch of each frame."""

    KIND = "dinov2"

    model: str = Field(
        default="facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056", min_length=1
    )
    """A name on the Hugging Face hub, perhaps with @revision, or a folder that has its files.
    The weights of `evidence` were trained on this model's features, and suit no other."""


class NetworkSettings(StageSettings):
    STAGE: ClassVar[str]
    ADVICE: ClassVar[str]
    """For whoever gives weights that take other inputs."""

    weights: str


class Evidence(NetworkSettings):
    """The network's judgement of where something moves on its own."""

    STAGE = "evidence"
    ADVICE = "Weights that take features need --preset semantic, which takes no others."

    weights: str = Field(default="default", min_length=1)
    """The name of weights that come with motionmask, or the path of an ONNX file of your own."""


class Subtraction(NetworkSettings):
    """A second network's judgement of what differs from the background."""

    STAGE = "subtraction"
    ADVICE = "The weights of `evidence` do not fit here."

    weights: str = Field(default="subtraction", min_length=1)
    """The name of weights that come with motionmask, or the path of an ONNX file of your own."""

    bias: float = Field(default=0, ge=-10, le=10)
    """Added to the log-odds of being an object. Higher finds fainter objects, and more noise."""


class SpotChecks(StageSettings):
    """The settings of a stage that runs both networks on a few frames."""

    evidence_weights: str = Field(default="default", min_length=1)
    """Those of the network of motion, for the frames that it checks. They take no features."""

    subtraction_weights: str = Field(default="subtraction", min_length=1)
    """Those of the network of subtraction, likewise."""


def model_settings(sections: Mapping[str, StageSettings]) -> dict[str, ModelSettings]:
    """By stage. A model runs as that of `embeddings` does, unless its own settings say how."""
    found = {name: each for name, each in sections.items() if isinstance(each, ModelSettings)}
    if lead := found.get("embeddings"):
        for name, each in found.items():
            unset = (field for field in ("device", "precision") if getattr(each, field) == "auto")
            found[name] = each.model_copy(update={field: getattr(lead, field) for field in unset})
    return found


def unsettled_devices(sections: Mapping[str, StageSettings]) -> list[str]:
    """The names of the settings that leave a model's device open."""
    found = model_settings(sections).items()
    return [f"{name}.device" for name, each in found if each.device == "auto"]
