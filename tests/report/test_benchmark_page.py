"""The report of `evaluate` and `sweep`, in a real browser."""

from pathlib import Path

import numpy as np
import pytest
from clips import write_frames
from pages import FRAMES, HOSTILE, MASKS, PHONE, computed, figures, painted, report, run, texts
from playwright.sync_api import expect

from motionmask.errors import UsageError
from motionmask.report import benchmark_page
from motionmask.tasks.pipeline.settings import load_settings


def test_keys_steer_the_sequence_in_view_or_else_scroll_a_table(visit, tmp_path):
    root, out = tmp_path / "set", tmp_path / "out"
    for name in "abcd":
        write_frames(root / "frames" / name, FRAMES)
        write_frames(root / "masks" / name, MASKS)
    run("evaluate", root, "--predictions", root / "masks", "-o", out)
    page = visit(out / "report.html")
    page.set_viewport_size(PHONE)

    def stepped():
        before = texts(page, "output")
        page.keyboard.press("ArrowRight")
        return [
            name
            for name, *both in zip("abcd", before, texts(page, "output"), strict=True)
            if both[0] != both[1]
        ]

    page.keyboard.press("Tab")
    expect(page.locator("#viewer-1 .picture:visible")).to_be_in_viewport()
    assert stepped() == []
    page.wait_for_function("() => document.querySelector('.table').scrollLeft > 0")

    page.get_by_label("Frame of a").focus()
    assert stepped() == ["a"]
    page.locator("#viewer-3").evaluate("viewer => viewer.scrollIntoView()")
    expect(page.locator(".steered")).to_have_id("viewer-3")
    assert stepped() == ["c"]
    page.get_by_role("link", name="d", exact=True).click()
    assert stepped() == ["d"]


def test_tracks_open_on_the_frame_with_most_wrong_boxes(visit, tmp_path):
    root, theirs = tmp_path / "set", tmp_path / "theirs"
    write_frames(root / "walk" / "img1", FRAMES)
    for folder in (root / "walk" / "gt", theirs):
        folder.mkdir()
    rows = [f"{t},1,11,21,20,30,1" for t in range(1, 9)]
    (root / "walk" / "gt" / "gt.txt").write_text("\n".join(rows))
    rows[5] = "6,1,61,21,20,30,1"
    (theirs / "walk.txt").write_text("\n".join(rows))
    run("evaluate", root, "--predictions", theirs, "-o", tmp_path / "out")
    page = visit(tmp_path / "out" / "report.html")

    assert (figures(page)["IDF1"], figures(page)["MOTA"]) == ("0.875", "0.750")
    assert texts(page, "output") == ["frame 5 · worst · 00005.png"]
    assert texts(page, ".note")[-1] == "0 found, 1 missed, 1 extra"
    sides = np.flatnonzero(painted(page, "boxes against truth")[35])
    assert {10, 30, 60, 80} <= set(sides) <= {10, 11, 29, 30, 59, 60, 79, 80}


def test_a_measure_that_is_not_official_says_so(visit, command):
    write_frames("set/JPEGImages/clip", FRAMES[:2])
    write_frames("set/GroundTruth/clip", MASKS[:2])
    said = command("evaluate", "set", "--predictions", "set/GroundTruth", "-o", "out").out
    assert "official measure" in " ".join(said.split())
    assert "each object" in texts(visit(Path("out/report.html").absolute()), ".caveat")[0]


def test_evaluate_shows_the_worst_first_and_agrees_with_report(
    visit, store, dataset, tmp_path, monkeypatch
):
    monkeypatch.setattr(benchmark_page, "MOST_WITH_STAGES", 1)
    single = report(dataset / "frames" / "wrong", store, tmp_path)
    out = tmp_path / "out"
    summary = run("evaluate", dataset, "--preset", "hu2018", "--store", store.location, "-o", out)
    page = visit(out / "report.html")

    assert figures(page)["J"] == f"{summary['J']['mean']:.3f}"
    assert texts(page, "td a") == ["wrong", "right"]
    assert "diffusion.score" in texts(page, "#viewer-1 .panel b")
    assert "diffusion.score" not in texts(page, "#viewer-2 .panel b")
    page.get_by_role("link", name="right").click()
    assert texts(page, ":target h2")[0].startswith("right")
    page.get_by_label("Frame of right").fill("0")
    before = texts(page, "output")
    page.keyboard.press("ArrowRight")
    assert [a == b for a, b in zip(before, texts(page, "output"), strict=True)] == [True, False]

    visit(single)
    for measure in "JF":
        assert figures(page)[measure] == f"{summary['sequences']['wrong'][measure]['mean']:.3f}"


def test_predictions_need_no_store_and_open_on_the_worst_frame(visit, tmp_path):
    root, predictions, out = tmp_path / "set", tmp_path / "theirs", tmp_path / "out"
    write_frames(root / "frames" / HOSTILE, FRAMES)
    write_frames(root / "masks" / HOSTILE, MASKS)
    write_frames(predictions / HOSTILE, [*MASKS[:5], np.zeros_like(MASKS[5]), *MASKS[6:]])
    run("evaluate", root, "--predictions", predictions, "--store", tmp_path / "store", "-o", out)
    page = visit(out / "report.html")

    assert not (tmp_path / "store").exists()
    assert texts(page, "td a") == [HOSTILE]
    assert texts(page, "output") == ["frame 5 · worst · 00005.png"]
    assert texts(page, ".note")[-1] == "J 0.00 · F 0.00"
    assert (painted(page, "mask against truth") != MASKS[5]).mean() < 0.002
    assert not page.locator(".settings").count()


def test_worst_is_by_the_data_sets_own_measure_and_unscored_comes_last(visit, tmp_path):
    """In SegTrack v1, losing a small object is better than losing half of a large one."""
    small, large, half = np.zeros((3, 64, 96), bool)
    small[:4, :4], large[:40], half[:20] = True, True, True
    clips = {
        "brief": ([small], [small]),
        "dot": ([small] * 2, [small & False] * 2),
        "wall": ([large] * 2, [half] * 2),
    }
    root, theirs = tmp_path / "set", tmp_path / "theirs"
    for name, (truth, predicted) in clips.items():
        write_frames(root / name, FRAMES[: len(truth)])
        write_frames(root / name / "ground-truth", truth)
        write_frames(theirs / name, predicted)
    options = ["--first-mask", "--store", tmp_path / "store", "-o", tmp_path / "out"]
    run("evaluate", root, "--predictions", theirs, *options)
    page = visit(tmp_path / "out" / "report.html")
    assert texts(page, "tbody td:first-child") == ["wall", "dot", "brief"]
    assert texts(page, "td a") == ["wall", "dot"]
    assert figures(page)["wrong pixels"] == "968"


def test_sweep_ranks_its_points_and_shows_the_best(visit, store, dataset, tmp_path):
    for size in (8, 60):
        settings = load_settings("hu2018", overrides={"superpixels.size": size})
        computed(dataset / "frames" / "right", store, settings)
    pipeline = ["--preset", "hu2018", "--store", store.location, "-o", tmp_path / "out"]
    for grid in ("superpixels.size=8,60", "superpixels.size=60,8"):
        best, worst = run("sweep", dataset, "--grid", grid, *pipeline)["points"]
        assert best["J"]["mean"] > worst["J"]["mean"]
        html = (tmp_path / "out" / "report.html").read_text("utf-8")
        for scores in best["sequences"].values():
            assert f"J {scores['J']['mean']:.3f} · F {scores['F']['mean']:.3f}" in html
        sizes = [str(point["settings"]["superpixels.size"]) for point in (best, worst)]
        page = visit(tmp_path / "out" / "report.html")
        assert texts(page.locator("table").first, "td:first-child") == sizes
        [shown] = texts(page, ".settings dt:has-text('superpixels.size') + dd")
        assert float(shown) == float(sizes[0])


@pytest.mark.parametrize("command", [["evaluate"], ["sweep", "--grid", "superpixels.size=8,60"]])
def test_a_foreign_page_is_refused_before_any_work(dataset, tmp_path, command):
    theirs = tmp_path / "report.html"
    theirs.write_text("mine")
    with pytest.raises(UsageError, match=r"report\.html"):
        run(*command, dataset, "--preset", "hu2018", "--store", tmp_path / "store", "-o", tmp_path)
    assert theirs.read_text() == "mine"
    assert not (tmp_path / "store" / "results").exists()
