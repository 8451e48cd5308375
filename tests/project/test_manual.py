"""The reference pages' code, run as it is printed, and the links of all pages."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from tiny import clip

import motionmask
from motionmask.configs.load import PRESETS
from motionmask.tasks.pipeline.settings import load_settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def section(page, title):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.search(rf"^#+ {title}\n(.*?)(?=^## |\Z)", text, re.DOTALL | re.MULTILINE)[1]


def code_in(text):
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


@pytest.fixture
def run(pipeline, scheduler, monkeypatch):
    """Runs Python on the shared servers, and returns its variables."""
    monkeypatch.setattr(motionmask, "segment", partial(motionmask.segment, scheduler=scheduler))

    def run(code):
        exec(code, variables := {})
        return variables

    return run


def test_the_example_of_the_python_api(run):
    clip(length=8)
    [code] = code_in(section("python.md", "Python API"))
    assert run(code)["masks"].sum() > 0


def test_the_example_of_a_stage_after_the_masks(run):
    clip(length=14)
    text = section("stages.md", "A stage after the masks")
    stage, usage = code_in(text)
    Path(re.search(r"Save this as `(.*)`", text)[1]).write_text(stage)

    speed = run(usage)["speed"]

    assert np.median(speed) == pytest.approx(2 * 51 / 13, abs=1)  # At working size.


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)]+)", page.read_text("utf-8"))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_store_page_lists_every_array():
    rows = (ROOT / "docs" / "store.md").read_text("utf-8").splitlines()
    for stage in {name for preset in PRESETS for name in load_settings(preset).sections} - {
        "frames"
    }:
        [row] = [row for row in rows if row.startswith(f"| `{stage}` ")]
        assert [name for name in motionmask.STAGES[stage].writes if f"`{name}`" not in row] == []
