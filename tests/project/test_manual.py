"""The manual's commands and code, run as they are printed."""

import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from clips import moving_square
from scenes import overlaps
from tiny import clip

import motionmask
from motionmask.configs.load import PRESETS
from motionmask.tasks.settings import load_settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def section(page, title):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.search(rf"^#+ {title}\n(.*?)(?=^## |\Z)", text, re.DOTALL | re.MULTILINE)[1]


@pytest.mark.parametrize(
    "title",
    [
        "Cut out a subject",
        "Mask moving things for COLMAP",
        "Correct a result",
        "Find and count what passes",
    ],
)
def test_shell_recipes(pipeline, title):
    clip(length=8)
    text = section("recipes.md", title)
    for line in re.search(r"```sh\n(.*?)```", text, re.DOTALL)[1].splitlines():
        program, *arguments = shlex.split(line)
        {"motionmask": pipeline, "cp": shutil.copy}[program](*arguments)

    promised = re.findall(r"out/[\w/]+(?:\.\w+)?", text)
    assert promised
    assert [path for path in promised if not Path(path).exists()] == []


@pytest.mark.parametrize(
    ("page", "title", "name"),
    [
        ("recipes.md", "Inspect the stages in xarray", "on_object"),
        ("python.md", "Python API", "masks"),
    ],
)
def test_python_recipes(pipeline, scheduler, monkeypatch, page, title, name):
    clip(length=8)
    monkeypatch.setattr(motionmask, "segment", partial(motionmask.segment, scheduler=scheduler))
    variables = {}

    exec(re.search(r"```python\n(.*?)```", section(page, title), re.DOTALL)[1], variables)

    assert variables[name].sum() > 0


def save_example(title):
    """Write the section's first block to the file that it names, and return the second."""
    text = section("stages.md", title)
    stage, usage = re.findall(r"```\w+\n(.*?)```", text, re.DOTALL)
    Path(re.search(r"Save this as `(.*)`", text)[1]).write_text(stage)
    return usage


def test_the_example_of_another_flow(pipeline):
    clip(length=8)
    usage = shlex.split(save_example("Another optical flow"))[1:]
    assert pipeline(*usage, "--json").computed["flow"] == 8

    tree = motionmask.open("clip.mp4", settings={"flow.window": 21}, stages=["farneback:FLOW"])
    assert tree["flow"].attrs["settings"] == {"window": 21}
    masks = tree["masks"].mask.values[:, ::2, ::2] > 0  # Small videos are enlarged.
    assert overlaps(masks, np.array(moving_square(8)[1])).mean() > 0.6


def test_the_example_of_a_stage_after_the_masks(pipeline, scheduler, monkeypatch):
    clip(length=14)
    monkeypatch.setattr(motionmask, "segment", partial(motionmask.segment, scheduler=scheduler))
    variables = {}

    exec(save_example("A stage after the masks"), variables)

    assert np.median(variables["speed"]) == pytest.approx(2 * 51 / 13, abs=1)  # At working size.


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_store_page_lists_every_array():
    rows = (ROOT / "docs" / "store.md").read_text("utf-8").splitlines()
    for stage in {name for preset in PRESETS for name in load_settings(preset).sections} - {
        "frames"
    }:
        [row] = [row for row in rows if row.startswith(f"| `{stage}` ")]
        assert [name for name in motionmask.STAGES[stage].writes if f"`{name}`" not in row] == []
