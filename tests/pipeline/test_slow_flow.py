"""In slow motion, the flow over many frames comes from the flow that the user chose."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from clips import texture, write_video
from scenes import Sprite, film, line

from motionmask.media.search import find_sources
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.scheduling.loop import Loop
from motionmask.vision.common import flow

LENGTH, SIZE, GAP = 17, (96, 72), 8
MIDDLE = range(8, 9)
OWN_FLOW = """
from dataclasses import replace
import numpy as np
from motionmask import STAGES

def compute(inputs, settings):
    shifts = np.load("shifts.npy")
    return ({"forward": shifts, "backward": -shifts} for _ in inputs.frames)

STAGE = replace(STAGES["flow"], compute=compute)
"""
EVIDENCE = {"default": "camera.motion", "hu2018": "saliency.score"}


def evidence(preset, frames, settings=(), stages=(), **options):
    """The size of what the preset measures in the middle frame, at each pixel."""
    [source] = find_sources([write_video("clip.mp4", frames, rate=30 * GAP)])
    chosen = load_settings(preset, overrides={"frames.enlarge": 1, **dict(settings)}, stages=stages)
    store, (stage, array) = Store.in_memory(), EVIDENCE[preset].split(".")
    pipeline = make_pipeline(source, chosen, store, **options)
    assert pipeline.source.survey.gap >= GAP
    Loop(pipeline, store).complete([stage])
    [values] = store.result(pipeline.ids[stage]).read(array, MIDDLE)
    if preset == "default":  # The residual's length over the long gap, in pixels.
        length = 0.04 * np.expm1(6.5 * values[2, 2] / 31) * SIZE[0] / (2 * values.shape[-1])
        return cv2.resize(length, SIZE)
    return values[store.result(pipeline.ids["superpixels"]).read("labels", MIDDLE)[0]]


@pytest.mark.parametrize("preset", EVIDENCE)
@pytest.mark.parametrize("given_as", ["files", "stage"])
def test_the_users_flow_is_chained(command, preset, given_as):
    shifts = np.zeros((2, *SIZE[::-1]), np.float32)
    shifts[0, 20:52, 30:66] = 1 / GAP  # Only the flow says that anything moves.
    if given_as == "files":
        for direction, sign in {"forward": 1, "backward": -1}.items():
            (folder := Path("flow/clip", direction)).mkdir(parents=True)
            for frame in range(LENGTH):
                cv2.writeOpticalFlow(str(folder / f"{frame:05d}.flo"), sign * np.dstack(shifts))
        options = {"flow_folder": Path("flow")}
    else:
        np.save("shifts.npy", shifts)
        Path("slow_flow.py").write_text(OWN_FLOW)
        options = {"stages": ["slow_flow:STAGE"]}
    found = evidence(preset, [texture(*SIZE)] * LENGTH, **options)

    assert 0.5 < found[36, 48] < 1.2  # Saliency's top, or a pixel.
    assert found[4, 4] == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("preset", EVIDENCE)
def test_changed_flow_settings_reach_every_flow(command, monkeypatch, preset):
    strides, matcher = set(), flow._dis
    monkeypatch.setattr(flow, "_dis", lambda *given: strides.add(given[0]) or matcher(*given))
    frames, _ = film(LENGTH, Sprite(line((40, 36), (42, 36), LENGTH)), size=SIZE)
    evidence(preset, frames, {"flow.stride": 7})

    assert strides == {7}


def test_chained_flows_follow_a_pixel_along_its_path():
    right, down = np.zeros((2, 2, 8, 12), np.float32)
    right[0], down[1, :, 6:] = 3, 1

    assert flow.chain_flows([right, down])[:, 2, [2, 3]].T.tolist() == [[3, 0], [3, 1]]
