"""Every test here counts the frames that a real flow computes."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from clips import moving_square, write_frames
from commands import chunks, contents
from PIL import Image
from services import free_ports
from tiny import HU, SETTINGS, SOLVING, STAGES, clip, run_inline, stored_clip

import motionmask
from motionmask.media.formats.masks import read_mask
from motionmask.media.formats.names import list_images
from motionmask.scoring.metrics import region_similarity


def test_a_first_run_computes_everything_and_finds_the_object(pipeline):
    outcome = pipeline("segment", clip(), "-o", "out", "--json", *HU)

    assert outcome.computed == dict.fromkeys(STAGES, 20)
    files = list_images(Path("out/masks/clip"))
    assert [file.name for file in files] == [f"{index:05d}.png" for index in range(20)]
    overlaps = map(region_similarity, map(read_mask, files), moving_square(20)[1])
    assert np.mean(list(overlaps)) > 0.7
    assert str(Path("store").resolve()) in outcome.err


def test_two_workers_store_the_same_bytes_as_one_process(pipeline):
    pipeline("segment", clip(length=40), *HU)
    run_inline("clip.mp4", SETTINGS, store="inline")

    assert chunks("store") == chunks("inline")


def test_a_second_run_computes_nothing_and_needs_no_server(command, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{free_ports(1)[0]}/api")
    outcome = command("segment", stored_clip(), "--json", *HU)

    assert outcome.computed == {}
    assert {stage["cached"] for stage in outcome.json["videos"][0]["stages"].values()} == {20}


@pytest.mark.parametrize(
    ("change", "touched"),
    [
        ("diffusion.iterations=9", SOLVING),
        ("diffusion.spatial=false", SOLVING),
        ("links.flow_sigma=3", {"links", *SOLVING}),
        ("neighbours.count=7", {"neighbours", *SOLVING}),
    ],
)
def test_a_setting_reruns_only_what_it_touches_and_changing_back_is_free(pipeline, change, touched):
    pipeline("segment", stored_clip(), "-o", "out", *HU)
    before = contents("out")

    changed = pipeline("segment", "clip.mp4", "-o", "out", "--json", *HU, "--set", change)
    restored = pipeline("segment", "clip.mp4", "-o", "out", "--json", *HU)

    assert changed.computed == dict.fromkeys(touched, 20)
    assert restored.computed == {}
    assert contents("out") == before


def test_a_renamed_source_hits_and_a_changed_one_misses(pipeline):
    shutil.copy(stored_clip(), "renamed.mp4")
    assert pipeline("segment", "renamed.mp4", "--json", *HU).computed == {}
    assert len(list_images(Path("motionmask-out/masks/renamed"))) == 20

    clip("renamed.mp4", seed=5)
    changed = pipeline("segment", "renamed.mp4", "--json", "--replace", *HU)
    assert set(changed.computed) == set(STAGES)


def test_the_other_paper_shares_frames_and_flow(pipeline):
    computed = pipeline("segment", stored_clip(), "--preset", "zhang2016", "--json").computed

    assert "graphcut" in computed
    assert computed.keys().isdisjoint({"frames", "shots", "flow"})


def test_exports_compute_no_stage(command):
    command("segment", stored_clip(), "-o", "out", *HU)
    outcome = command("segment", "clip.mp4", "-o", "out", "--json", *HU, "--export=preview,tracks")

    assert outcome.computed == {}
    assert {"preview/clip.mp4", "tracks/clip.csv"} < contents("out").keys()


def test_a_range_of_frames_keeps_the_sources_numbers(pipeline):
    write_frames("shots", moving_square(12)[0], names="take{}.png")
    pipeline("segment", "shots", "--frames", "8:11", "-o", "out", *HU)

    assert contents("out/masks/shots").keys() == {"take8.png", "take9.png", "take10.png"}


def test_a_given_mask_comes_out_as_given_and_reruns_only_the_solver(pipeline):
    stored_clip()
    given = np.zeros((64, 96), bool)
    given[40:61:, 3:30] = given[5, 7] = True
    Image.fromarray(given * np.uint8(255)).save("white.png")
    Image.fromarray(given[..., None] * np.array([200, 0, 0], np.uint8)).save("red.png")

    first = pipeline("segment", "clip.mp4", "--mask", "4=white.png", "-o", "out", "--json", *HU)
    again = pipeline("segment", "clip.mp4", "--mask", "4=red.png", "-o", "out", "--json", *HU)

    assert set(first.computed) == SOLVING
    assert again.computed == {}
    assert np.array_equal(read_mask(Path("out/masks/clip/00004.png")), given)


def test_an_ignored_region_is_never_foreground(pipeline):
    outcome = pipeline("segment", stored_clip(), "--ignore", "0,0,45,64", "--json", *HU)
    masks = np.array([read_mask(path) for path in list_images(Path("motionmask-out/masks/clip"))])

    assert "frames" in outcome.computed
    assert not masks[:, :, :45].any()
    assert masks[-1, :, 45:].any()


def test_a_dry_run_says_what_would_run_and_why(command):
    stored_clip()
    before = contents(".")
    outcome = command("segment", "clip.mp4", "--dry-run", "--json", *HU, "--set=neighbours.count=7")
    stages = outcome.json["videos"][0]["stages"]

    assert {name for name, stage in stages.items() if stage["missing"]} == {"neighbours", *SOLVING}
    assert stages["neighbours"]["reason"].startswith("neighbours.count is 7, was ")
    assert stages["diffusion"]["reason"] == "new neighbours"
    assert contents(".") == before


def test_a_dry_run_of_a_new_video_leaves_no_trace(command):
    assert "not stored yet" in command("segment", clip(), "--dry-run", *HU).out
    assert [path.name for path in Path().iterdir()] == ["clip.mp4"]


def test_a_run_that_finds_nothing_says_so(pipeline):
    write_frames("still", moving_square(1)[0] * 3)
    assert "--mask" in pipeline("segment", "still").err
    assert "--mask" not in pipeline("segment", stored_clip(), *HU).err


def test_imported_flow_replaces_ours_and_its_bytes_are_in_the_key(pipeline):
    def save(shift):
        for direction, sign in (("forward", 1), ("backward", -1)):
            Path("raft/clip", direction).mkdir(parents=True, exist_ok=True)
            flow = np.zeros((32, 48, 2), "<f4")  # Half the frame's size.
            flow[20:30, 30:40] = sign * shift, 0
            for frame in range(6):
                header = b"PIEH" + np.array([48, 32], "<i4").tobytes()
                Path(f"raft/clip/{direction}/{frame:05d}.flo").write_bytes(header + flow.tobytes())

    stored_clip(length=6)
    for shift in (2, 3):
        save(shift)
        computed = pipeline("segment", "clip.mp4", "--flow", "raft", "--json", *HU).computed
        flow = motionmask.open("clip.mp4", "hu2018", flow="raft")["flow"]

        assert "flow" in computed
        assert "superpixels" not in computed
        assert flow.forward[2, :, 50, 70].values.tolist() == [2 * shift, 0]

    Path("raft/clip/backward/00003.flo").unlink()
    assert "00003.flo" in pipeline("segment", "clip.mp4", "--flow", "raft", *HU, expect=1).err
