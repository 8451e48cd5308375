"""A review of several videos, and naming objects on the page."""

import json
from pathlib import Path

import pytest
from batch import OPTIONS, UPPER
from playwright.sync_api import expect
from reviews import serving, visiting

import motionmask

pytestmark = pytest.mark.slow


def test_videos_come_worst_first_and_each_keeps_its_own_corrections(batch, browser):
    Path("clips/broken.mp4").write_bytes(b"no video")
    batch("segment", "clips", "-o", "out", *OPTIONS, expect=1)
    table = (
        motionmask.summary_table("out").dropna(subset="quality").sort_values(["quality", "name"])
    )
    names, wanted = table.name.tolist(), "a/=1+1 <b>#?"

    with serving("clips", "-o", "out", *OPTIONS) as server, visiting(browser, server.url) as page:
        listed = page("#videos option").all_inner_texts()
        assert [each.partition(" · ")[2] for each in listed] == ["broken", *names]
        expect(page("#name")).to_have_text(names[0])
        page.press("PageDown")
        expect(page("#name")).to_have_text(names[1])
        page.shows(0)
        if names[1] != wanted:
            page("#videos").select_option(str(1 + names.index(wanted)))
            expect(page("#name")).to_have_text(wanted)
            page.shows(0)

        page.go_to(3)
        page.click(UPPER.path[3])
        page.button("Name…").click()
        page.page.keyboard.type("<i>kite")
        page.press("Enter")
        page.settle(1)
        expect(page("#objects button")).to_contain_text("<i>kite")
        stale = server.client.post("/api/undo", params={"video": 0}, json={})
        assert (stale.status_code, "Reload" in stale.text) == (400, True)
        assert "--only 'a/=1+1 <b>#?'" in server.get("state")["command"]

    saved = {
        path: json.loads(path.read_text())["corrections"]
        for path in Path("out/corrections").rglob("*.json")
    }
    named = {path: [each["name"] for each in listed] for path, listed in saved.items() if listed}
    assert named == {Path(f"out/corrections/{wanted}.json"): ["<i>kite"]}


def test_a_key_goes_to_a_likely_swap_in_a_counted_arena(batch, browser):
    counted = "--zone", "high=0,0,160,60", "--count", "high=2"
    with (
        serving("clips/pair.mp4", "-o", "out", *OPTIONS, *counted) as server,
        visiting(browser, server.url) as page,
    ):
        page.go_to(5)
        expect(page("#objects li")).to_have_count(2)
        page.press("Shift+Y")
        page.shows(0)
