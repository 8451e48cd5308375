"""The stage that runs the network, and the one that stores DINOv2's features for it."""

from functools import cache

import numpy as np

from ....store.schema import Array
from ....vision import camera, common, default
from ... import models, networks
from ...model_settings import Evidence, Semantics
from ...stage import Outputs, Stage
from ...stage_inputs import StageInputs
from ...units import Blocks
from .background import RUN, Backgrounds


def compute_semantics(inputs: StageInputs, settings: Semantics) -> Outputs:
    describer = models.load_describer(settings)
    for frame in inputs.frames:
        yield {"tokens": describer.describe(inputs.read("frames.image", frame))}


def compute_evidence(inputs: StageInputs, settings: Evidence) -> Outputs:
    from scipy.special import expit

    backgrounds = Backgrounds(inputs)

    @cache
    def judge(frame: int) -> np.ndarray:
        picture = camera.residuals.to_map_size(inputs.read("frames.image", frame))
        size, differences, features = picture.shape[1::-1], None, None
        if inputs.has("semantics.tokens"):
            features = default.network.feature_maps(inputs.read("semantics.tokens", frame), size)
        # A brief view cannot show what stirs all the time.
        if backgrounds.has(frame) and inputs.read("background.lasting", frame):
            differences = backgrounds.compare(frame).against_noise()
        maps = default.network.network_inputs(
            picture,
            inputs.read("camera.motion", frame),
            inputs.read("camera.errors", frame),
            default.network.scene_maps(differences, size),
            features,
        )
        return expit(networks.run(settings, maps))

    def score(frame: int) -> np.ndarray:
        if not (ahead := int(inputs.read("camera.measured", frame))):
            return judge(frame)
        way, step = ("forward", 1) if ahead > 0 else ("backward", -1)
        flow = camera.residuals.flow_to_map_size(inputs.read(f"flow.{way}", frame))
        return common.flow.warp(score(frame + step), flow)

    return ({"score": score(frame)} for frame in inputs.frames)


STAGES = [
    Stage(
        name="semantics",
        version=2,
        settings=Semantics,
        reads=("frames",),
        writes={
            "tokens": Array(
                ("feature", "patch_y", "patch_x"), "int8", "DINOv2's features, times ten"
            )
        },
        compute=compute_semantics,
        bytes_per_pixel=0.3,
        skips_idle=True,
        pin=models.pin,
        gpu=True,
    ),
    Stage(
        name="evidence",
        settings=Evidence,
        reads=("frames", "flow", "camera", "background"),
        may_read=("semantics",),
        writes={
            "score": Array(
                ("map_y", "map_x"), "uint8", "The chance that it moves on its own", scale=1 / 253
            )
        },
        compute=compute_evidence,
        bytes_per_pixel=0.02,
        skips_idle=True,
        unit=Blocks(reach=RUN),
        pin=networks.pin,
    ),
]
