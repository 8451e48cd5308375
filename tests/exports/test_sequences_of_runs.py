"""Random runs into one folder. Every mask spells out the run that made it, its range too."""

import random
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
from clips import moving_square, write_frames
from outputs import contents, put
from PIL import Image
from results import KnownResult

from motionmask.errors import UsageError
from motionmask.exports import Origin, export, parse_exports
from motionmask.exports.destination.folder import Folder
from motionmask.media.search import find_sources

RANGES = [range(6), range(3), range(3, 6), range(2, 5), range(0, 6, 2), range(1, 6, 2)]
CORRECTIONS = [(), ("not",), ("paint",), ("not", "paint")]
THINGS = 3
"""They stand side by side. Settings 1 and 2 hide one, as "not" does, and the rest count from 1."""


class Run(NamedTuple):
    video: int
    settings: int
    frames: range
    corrections: tuple

    @property
    def shape(self):
        """The top, width and height of its things."""
        width, height = 20 + self.video + 2 * self.settings, 20 + RANGES.index(self.frames)
        return CORRECTIONS.index(self.corrections), width, height

    def export(self, sources, options, out, replace):
        labels, (top, width, height) = np.zeros((64, 96), np.uint8), self.shape
        hidden = self.settings - 1, 0 if "not" in self.corrections else None
        for number, thing in enumerate((e for e in range(THINGS) if e not in hidden), 1):
            labels[top : top + height, 32 * thing : 32 * thing + width] = number
        frames = self.frames
        result = KnownResult([labels] * len(frames), frames.start, repr(self), step=frames.step)
        keys = f"video {self.video}", f"place {self.video}", repr((*self[:2], frames.step))
        origin = Origin(*keys, self.corrections, frames, replace)
        return export(sources[self.video], result, options, out, origin)


RUNS = {run.shape: run for run in map(Run._make, product(range(2), range(3), RANGES, CORRECTIONS))}


class Seen(NamedTuple):
    kind: str
    frame: int
    run: Run
    thing: int
    id: int | None


def delivered(out):
    def add(kind, frame, left, top, width, height, number=None):
        found.add(Seen(kind, frame, RUNS[top, width, height], left // 32, number))

    found = set()
    for path in out.glob("[mo]*/clip/0*.png"):
        kind, picture = path.parts[-3], np.array(Image.open(path))
        for left in range(0, 96, 32):
            if (part := picture[:, left : left + 32]).any():
                rows, columns = np.nonzero(part)
                box = left, rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1
                add(kind, int(path.stem), *box, int(part.max()) if kind == "objects" else None)
    for path in out.glob("tracks/clip*.csv"):
        for row in (line.split(",") for line in path.read_text().splitlines()[1:]):
            add("tracks", int(row[0]), *map(int, row[4:8]), int(row[3]))
    for path in out.glob("mot/clip*.txt"):
        for frame, number, left, top, *size in np.loadtxt(path, int, delimiter=",", ndmin=2)[:, :6]:
            add("mot", frame - 1, left - 1, top - 1, *size, number)
    for path in out.glob("yolo/clip/labels/*.txt"):
        for line in path.read_text().splitlines():
            corners = (np.array(line.split()[1:], float).reshape(-1, 2) * (96, 64)).astype(int)
            add("yolo", int(path.stem), *corners.min(axis=0), *np.ptp(corners, axis=0) + 1)
    return found


def would_lose(run, earlier):
    if run.video != earlier.video:
        return True
    if set(earlier.frames) <= set(run.frames):
        return not set(earlier.corrections) <= set(run.corrections)
    is_alike = (run.settings, run.frames.step) == (earlier.settings, earlier.frames.step)
    return not (is_alike and set(earlier.frames).isdisjoint(run.frames))


class Interrupted(BaseException):
    pass


def interrupt_after(steps, patch):
    left = iter(range(steps))
    for name in ("move_in", "remove"):

        def step(self, files, original=getattr(Folder, name)):  # noqa: B008
            for part in ({k: v} for k, v in files.items()) if isinstance(files, dict) else [files]:
                if next(left, None) is None:
                    raise Interrupted
                original(self, part)

        patch.setattr(Folder, name, step)


def next_run(chance, run):
    """Most runs change one thing, as a user's do."""
    choices = [range(2), range(3), RANGES, CORRECTIONS]
    [field] = chance.choices(range(4), [1, 4, 6, 3])
    return run._replace(**{Run._fields[field]: chance.choice(choices[field])})


def check_ids(before, after, run, left):
    with_ids = [each for each in after if each.id and each.kind not in left]
    things = {(each.run.frames, each.thing, each.id) for each in with_ids}
    assert len(things) == len({each[:2] for each in things}) == len({each[2] for each in things})
    for each in before:  # A correction leaves the ids alone.
        if each.id and each.run[:3] == run[:3]:
            assert {n for *thing, n in things if thing == [run.frames, each.thing]} <= {each.id}


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))]
)
def test_no_sequence_of_runs_loses_or_mixes_anything(tmp_path, seed):
    chance, out, frames = random.Random(seed), tmp_path / "out", moving_square(6)[0]
    folders = [write_frames(tmp_path / f"{day}/clip", frames, "{:05}.png") for day in range(2)]
    sources = [find_sources([folder])[0] for folder in folders]
    own = dict.fromkeys(["masks/clip/notes.png", "tracks/clip.old.csv.bak"], b"mine")
    for name in own:
        put(out, name)

    latest = Run(0, chance.randrange(3), chance.choice(RANGES), ())
    for _ in range(25):
        run, replace, before = next_run(chance, latest), chance.random() < 0.2, delivered(out)
        kinds = chance.sample(["objects", "tracks", "yolo"], chance.randrange(3))
        options, named = parse_exports(kinds), None
        seen = sorted(e[3:] for e in before if e.kind == "tracks" and e.run == run)
        if seen:  # `mot` is the export with --keep, by an id that the folder shows.
            named, number = chance.choice(seen)
            kinds, options = ["mot"], parse_exports(["mot"], keep=[number])
        is_loss = any(would_lose(run, each.run) for each in before)
        is_interrupted = chance.random() < 0.3
        try:
            if is_interrupted:
                with pytest.MonkeyPatch.context() as patch, suppress(Interrupted):
                    interrupt_after(chance.randrange(16), patch)
                    run.export(sources, options, out, replace)
                mixed = {(e.frame, e.run) for e in delivered(out) if e.kind != "mot"}
                assert len(mixed) == len(dict(mixed))
            delivery = run.export(sources, options, out, replace)
        except UsageError:
            assert is_loss
            assert not replace
            assert delivered(out) == before
            continue

        latest, after = run, delivered(out)
        assert replace or not is_loss
        left = {path.partition("/")[0] for path in delivery.left}
        assert left <= {"mot"}
        asked = set(product(["masks", *kinds], run.frames))
        assert asked <= {each[:2] for each in after if each.run == run}
        assert {
            each.run for each in after if each.frame in run.frames and each.kind not in left
        } == {run}
        assert not any(would_lose(run, each.run) for each in after)
        unharmed = {each for each in before if not would_lose(run, each.run)}
        assert {each for each in unharmed if each.frame not in run.frames} <= after
        if not delivery.removed and not (is_interrupted and is_loss):
            assert {each[:2] for each in unharmed} <= {each[:2] for each in after}
        if not is_interrupted:
            changed = {each.kind for each in before - after}
            said = [*delivery.written_again, *delivery.removed]
            assert changed <= {path.partition("/")[0] for path in said}

        kept = {each.thing for each in after if each.kind == "mot" and each.run == run}
        was_kept = {e.thing for e in before - after if e.kind == "mot"}
        if seen:
            assert kept == {named}
        elif was_kept and kept:
            assert kept == was_kept
        check_ids(before, after, run, left)
        assert (out / "yolo/clip/data.yaml").exists() == any(e.kind == "yolo" for e in after)
    assert own.items() <= contents(out).items()
