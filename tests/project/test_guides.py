"""The guides' commands and code, run in order on generated footage, against the printed results."""

import io
import os
import re
import shlex
import subprocess
from contextlib import redirect_stdout
from pathlib import Path

import av
import numpy as np
import pytest
from clips import beep, moving_square, read_video, truncate, write_frames, write_video
from commands import Command
from scenes import Sprite, film, line, overlaps, room

import motionmask
from motionmask.media.formats.masks import read_mask

GUIDES = Path(__file__).parents[2] / "docs" / "guides"
NUMBER = r"(-?\d+(?:\.\d+)?)"


def is_as_shown(printed, shown):
    """`…` stands for any text. Numbers may differ a little, as they do between processors."""
    printed, shown = (" ".join(re.sub("─+", "", text).split()) for text in (printed, shown))
    parts = re.split(NUMBER, shown)
    words = (re.escape(part).replace("…", ".*?") for part in parts[::2])
    match = re.fullmatch(NUMBER.join(words), printed)
    return bool(match) and all(
        float(found) == pytest.approx(float(number), rel=0.05, abs=0.02)
        for found, number in zip(match.groups(), parts[1::2], strict=True)
    )


def run_command(typed, shown, pipeline):
    program, *arguments = shlex.split(os.path.expandvars(typed.replace("\\\n", "")))
    if program == "motionmask":
        command = Command() if "--scheduler" in arguments else pipeline
        outcome = command(*arguments, expect=int("Error:" in shown))
        return outcome.out + outcome.err
    return subprocess.run(typed, shell=True, check=True, capture_output=True, text=True).stdout


def run_code(code):
    with redirect_stdout(io.StringIO()) as printed:
        exec(code, {})
    return printed.getvalue()


@pytest.fixture
def follow(pipeline, scheduler, monkeypatch):
    """Runs sections of a guide, but not its `sh` blocks, which start servers or other programs."""
    monkeypatch.setenv("SCHEDULER", scheduler)

    def follow(page, *titles):
        parts = re.split(r"^## (.*)\n", (GUIDES / page).read_text("utf-8"), flags=re.MULTILINE)
        sections = dict(zip(parts[1::2], parts[2::2], strict=True))
        text = "".join(sections[title] for title in titles or sections)
        block = r"(?:as `(\w+\.py)`:\n\n)?```(\w+)\n(.*?)```(?:\n\n```text\n(.*?)```)?"
        results = []
        for file, language, body, output in re.findall(block, text, re.DOTALL):
            if file:
                Path(file).write_text(body)
            elif language == "python":
                results.append((body, run_code(body), output))
            elif language == "console":
                for typed, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:[^$].*\n)*)", body, re.M):
                    results.append((typed, run_command(typed, shown, pipeline), shown))

        assert results
        wrong = [f"{typed}\n{got}" for typed, got, shown in results if not is_as_shown(got, shown)]
        assert not wrong, f"{page} should show:\n" + "\n".join(wrong)
        named = re.findall(r"`(out/[\w/.-]+)`", text)
        assert [path for path in named if not Path(path).exists()] == []

    return follow


def test_a_result_must_have_the_words_and_about_the_numbers_shown():
    shown = "clip: 16 frames; computed …\nJ: 0.90"
    assert is_as_shown("clip: 16 frames; computed flow, masks.\nJ:  0.91\n", shown)
    assert not is_as_shown("clip: 16 frames; computed flow.\nJ: 0.70", shown)
    assert not is_as_shown("clip: 15 frames; computed flow.\nJ: 0.90", shown)
    assert not is_as_shown("clip: 16 frames; all stored already.\nJ: 0.90", shown)


def test_a_cut_out(follow):
    lower = Sprite(line((120, 90), (54, 86), 12), "chelsea", (22, 18))
    upper = Sprite(line((30, 30), (100, 34), 12), "astronaut", (15, 12))
    frames, (subject, _) = film(12, lower, upper)
    write_video("clip.mp4", frames, sound=beep(0.48, 0.2))

    def overlap_of_cutout():
        alpha = np.array(read_video("out/cutout/clip.mov", "rgba")[0])[..., 3]
        return overlaps(alpha > 127, subject).mean()

    follow("cutout.md", "See what moves", "Cut it out")
    assert overlap_of_cutout() > 0.8
    with av.open("out/cutout/clip.mov") as cutout:
        assert cutout.streams.audio

    follow("cutout.md", "Correct it")
    assert overlap_of_cutout() > 0.8


def test_a_clean_scan(follow):
    frames, passer = room(12, travel=2.5, sprite=Sprite(line((30, 110), (110, 100), 12)))
    write_video("walk.mp4", frames)
    write_video("empty.mp4", room(12, travel=2.5)[0])

    follow("scan.md")

    files = sorted(Path("out/colmap/walk/masks").iterdir())
    left_out = ~np.array(list(map(read_mask, files)))
    assert left_out[passer].mean() > 0.99
    assert left_out[~passer].mean() < 0.05


def test_events_and_counts(follow):
    def passing(first, start, end, photo):
        path = [start] * first + line(start, end, 20)
        return Sprite(path + [end] * (100 - len(path)), photo, (10, 8))

    passers = (
        passing(8, (-11, 20), (107, 20), "astronaut"),
        passing(64, (-11, 20), (107, 20), "rocket"),
        passing(70, (107, 52), (-11, 52), "astronaut"),
    )
    write_video("gate.mp4", film(100, *passers, size=(96, 72))[0], rate=10)

    follow("events.md")


def test_an_animal_in_an_arena(follow):
    way = line((16, 36), (80, 36), 31) + [(80, 36)] * 9
    animal = Sprite(way + way[::-1], "astronaut", (10, 8))
    write_video("arena.mp4", film(80, animal, size=(96, 72))[0], rate=10)

    follow("lab.md")


def test_a_data_set_on_a_cluster(follow):
    for seed, name in enumerate(["day1/a", "day1/b", "day2/a"]):
        write_video(f"clips/{name}.mp4", moving_square(8, seed=seed)[0])
    whole = Path("clips/day2/a.mp4").read_bytes()
    truncate("clips/day2/a.mp4", 0.5)

    follow("cluster.md", "Run it")
    Path("clips/day2/a.mp4").write_bytes(whole)
    follow("cluster.md", "Run it again", "Read the masks")


def test_research_with_a_stage_of_ones_own(follow):
    for name, photo, pan in [("cup", "coffee", (1, 0)), ("rocket", "rocket", (0, 0))]:
        sprite = Sprite(line((30, 40), (66, 32), 8), radii=(15, 12))
        frames, [truth] = film(8, sprite, photo=photo, size=(96, 72), pan=pan)
        write_frames(f"data/frames/{name}", frames)
        write_frames(f"data/masks/{name}", truth)

    follow("research.md")

    tree = motionmask.open(
        "data/frames/cup", settings={"flow.window": 21}, stages=["farneback:FLOW"]
    )
    assert tree["flow"].attrs["settings"] == {"window": 21}


def test_labelling_a_data_set(follow):
    for number, photo in enumerate(["astronaut", "chelsea", "rocket", "immunohistochemistry"]):
        sprite = Sprite(line((25, 30 + 4 * number), (70, 36), 6), photo, (15, 12))
        write_video(f"clips/{number}.mp4", film(6, sprite, size=(96, 72), pan=(1, 0))[0])

    follow("dataset.md")
