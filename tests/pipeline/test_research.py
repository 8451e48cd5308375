"""Stages that a script or a notebook declares, and stages as one Zarr tree."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from clips import moving_square
from commands import Running
from tiny import HU, WINDOWS, stored_clip

import motionmask
from motionmask.tasks.pipeline.pickled_stages import save_stage

CELL = """
import numpy as np
from motionmask import Array, Stage, StageSettings

class Margin(StageSettings):
    rows: int = 4

def kept(shape, rows):
    if rows not in {1, 4, "any"}:
        return kept(shape, 1)
    return (np.arange(shape[0]) >= rows * FACTOR)[:, None]

def compute(inputs, settings):
    for frame in inputs.frames:
        score = inputs.read("masks.score", frame)
        score = score * kept(score.shape, settings.rows)
        yield {"score": score, "mask": score > 0.5}

FACTOR = 8
ARRAYS = {"score": Array(("y", "x"), "float32", "Score")}
ARRAYS["mask"] = Array(("y", "x"), "uint8", "Mask")
LOWER = Stage(
    name="lower", settings=Margin, reads=["masks"], writes=ARRAYS, compute=compute, role="masks"
)
"""


def declared(cell, file="cell"):
    exec(compile(cell, file, "exec"), variables := {"__name__": "__main__"})
    return variables["LOWER"]


def test_a_stage_of_a_notebook_works_in_segment_frames():
    frames = moving_square(6)[0]
    usual = motionmask.segment_frames(frames, "hu2018")
    lower = motionmask.segment_frames(frames, "hu2018", stages=[declared(CELL)])
    assert usual[:, :31].any()
    assert not lower[:, :31].any()
    assert np.array_equal(lower[:, 33:], usual[:, 33:])


def test_its_key_follows_its_code_and_values_but_not_its_place(command, monkeypatch):
    def key(cell, file="cell"):
        return Path(save_stage(declared(cell, file))).stem

    assert key(CELL) == key(f"# A remark.\n\n{CELL}", "another cell")
    assert len({key(CELL), key(CELL.replace("= 8", "= 9")), key(CELL.replace(">=", ">"))}) == 3

    monkeypatch.syspath_prepend(".")
    calling, keys = f"import margins\n{CELL.replace('* FACTOR', '* margins.FACTOR')}", set()
    for factor in (8, 9):
        Path("margins.py").write_text(f"FACTOR = {factor}")
        keys.add(key(calling))
    assert len(keys) == 2


def test_what_cannot_be_sent_is_named():
    with pytest.raises(motionmask.UsageError, match="lower uses something that cannot be sent"):
        save_stage(
            declared(CELL.replace("FACTOR = 8", "import threading\nFACTOR = threading.Lock()"))
        )


@pytest.mark.slow
def test_a_scripts_own_stage_runs_on_the_private_cluster_and_is_stored(command, prefect_url):
    stored_clip(length=4)
    Path("script.py").write_text(
        f"{CELL}\nimport motionmask\n"
        f"options = dict(preset='hu2018', settings={WINDOWS}, stages=[LOWER])\n"
        "result = motionmask.segment('clip.mp4', workers=1, **options)\n"
        "print(result.stages['lower']['computed'], int(result['mask'][:, :31].sum()))\n"
        "print(len(motionmask.open('clip.mp4', **options)['lower'].frame))\n"
    )
    for computed in ("4", "0"):
        with Running([sys.executable, "script.py"], {"PREFECT_API_URL": prefect_url}) as running:
            assert running.finish().out.split() == [computed, "0", "4"]


def test_chosen_stages_are_one_tree_with_standard_codecs(pipeline):
    arguments = "segment", stored_clip(length=10), "-o", "out", *HU, "--export", "stages"
    expected = motionmask.open("clip.mp4", "hu2018", settings=WINDOWS).load()
    pipeline("cache", "prune", "--stage", "flow")

    pipeline(*arguments, "--include", "flow,frames", "--drop-intermediates")

    tree = xr.open_datatree("out/stages/clip.zarr", engine="zarr")
    assert set(tree.children) == {"flow", "frames"}
    for name in ("flow/forward", "frames/image"):
        xr.testing.assert_equal(tree[name], expected[name])
        metadata = json.loads(Path("out/stages/clip.zarr", name, "zarr.json").read_text())
        assert [each["name"] for each in metadata["codecs"]] == ["bytes", "zstd"]
    assert not pipeline(*arguments, "--include", "flow,frames", "--json").computed
    assert "Did you mean flow?" in pipeline(*arguments, "--include", "flows", expect=2).err
