"""What is behind the page: long recordings, damage, and the saved history."""

import base64
import io
import threading
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from clips import write_video
from commands import wait_until
from PIL import Image
from reviews import CUT, LATER, LENGTH, LOWER, UPPER, two_shots
from scenes import Sprite, film, line

from motionmask.configs.corrections import (
    Delete,
    Not,
    Point,
    Split,
    load_corrections,
    save_corrections,
)
from motionmask.errors import UsageError
from motionmask.review import runs
from motionmask.review.history import ExportChoice, History
from motionmask.review.session import Session
from motionmask.review.timeline import Timeline
from motionmask.review.work import Task
from motionmask.store.result import Result
from motionmask.store.upkeep import inventory, verify
from motionmask.tasks.runs.exports import StoredSegmentation
from motionmask.tasks.runs.request import Request
from motionmask.tasks.runs.videos import holding

ONE, TWO = (Point(frame=4, x=each.path[4][0], y=each.path[4][1]) for each in (UPPER, LOWER))


def request_for(video, **options):
    settings = {"frames.enlarge": 1}
    return Request([str(video)], preset="fast", settings=settings, **options).resolved()


@pytest.fixture
def start(command):
    """Opens a session. Nothing follows the corrections until `follow` is called."""
    with ExitStack() as stack:

        def open_session(request):
            run = runs.plan(request)
            stack.enter_context(holding([run]))
            history = stack.enter_context(History.open(run.pipeline, Path("out")))
            runs.carry_out(run)
            session = Session(request, Path("out"), {}, history, Task(run, (), is_over=True))
            stack.callback(session.close)
            return session, run

        yield open_session


def follow(session):
    threading.Thread(target=session.work, daemon=True).start()
    settle(session)


def settle(session):
    length = len(session.describe()["times"])
    wait_until(lambda: not (now := session.state())["work"] and now["filled"] == length, 0.02)
    assert not session.state()["error"]


def objects(session, frame):
    return session.picture(frame, "overlay", draft=False)["objects"]


@pytest.mark.parametrize("options", [{}, {"store_limit": "100kB"}], ids=["idle", "dropped"])
def test_a_recording_without_stored_frames_can_be_seen_and_corrected(start, monkeypatch, options):
    path = [(-40, 36)] * 40 + line((-20, 36), (116, 36), 20) + [(-40, 36)] * 60
    frames, _ = film(len(path), Sprite(path), size=(96, 72))
    session, run = start(request_for(write_video("clip.mp4", frames), **options))
    assert 115 not in run.store.result(run.pipeline.ids["frames"]).done_frames()
    follow(session)
    for frame in (115, 50, 3):
        content = session.picture(frame, "source", draft=False)["picture"].partition(",")[2]
        shown = np.array(Image.open(io.BytesIO(base64.b64decode(content))), int)
        assert np.abs(shown - frames[frame]).mean() < 6
    [[first, last]] = session.timeline()["events"]
    assert (first, last) == pytest.approx((41, 58), abs=3)

    with monkeypatch.context() as patch:
        read, names = Result.read, set()
        patch.setattr(Result, "read", lambda r, name, at: names.add(r.id) or read(r, name, at))
        again = Timeline(StoredSegmentation(run.store, run.pipeline.ids))
        list(again.fill())
    assert names.isdisjoint({run.pipeline.ids["masks"], run.pipeline.ids["objects"]})
    assert again.as_json(run.request.export_options()) == session.timeline()
    assert not any(verify(run.store, entry) for entry in inventory(run.store))

    session.add(Point(frame=50, x=path[50][0], y=36))
    settle(session)
    assert [len(objects(session, frame)) for frame in (47, 53, 115)] == [1, 1, 0]


def test_undo_never_brings_in_the_corrections_of_another_file(command):
    pipeline = runs.plan(request_for(write_video("clip.mp4", two_shots()))).pipeline
    with History.open(pipeline, Path("out"), Path("first.json")) as history:
        history.push((ONE,))
    with History.open(pipeline, Path("out"), Path("first.json")) as history:
        assert history.neighbour(-1) == ()
    with History.open(pipeline, Path("out"), Path("second.json")) as history:
        assert (history.corrections, history.neighbour(-1)) == ((), None)


def test_the_frame_answers_before_the_shot_follows(start):
    session, run = start(request_for(write_video("clip.mp4", two_shots())))
    session.add(ONE)
    objects(session, 4)
    wait_until(lambda: session.state()["answers"])
    assert [len(objects(session, frame)) for frame in (4, 5)] == [1, 2]
    assert session.state()["work"] == {"share": 0}
    assert runs.progress(run) == 1
    follow(session)
    assert [len(objects(session, frame)) for frame in (4, 5)] == [1, 1]


def test_the_timeline_follows_edits(start):
    session, _ = start(request_for(write_video("clip.mp4", two_shots())))
    follow(session)

    def places(sprite, frame):
        return {"frame": frame, "x": sprite.path[frame][0], "y": sprite.path[frame][1]}

    for edit in [
        Split(**places(UPPER, 9)),
        Delete(**places(LOWER, 2)),
        Not(**places(LATER, 2) | {"frame": CUT + 2}),
    ]:
        before = session.timeline()["objects"]
        session.add(edit)
        settle(session)
        lanes = session.timeline()["objects"]
        assert lanes != before
        for frame in range(LENGTH):
            listed = {o["id"] for o in lanes if any(a <= frame <= b for a, b in o["spans"])}
            assert listed == {each["id"] for each in objects(session, frame)}


def test_a_correction_clears_the_kept_ids_and_says_so(start):
    session, _ = start(request_for(write_video("clip.mp4", two_shots())))
    session.choose(ExportChoice(keep=[2]))
    assert "--keep 2" in session.command()

    session.add(TWO)

    assert "--keep" not in session.command()
    assert "no longer limited to 2" in session.state()["notes"][0]


def test_an_undo_may_be_exported_but_takes_no_other_runs_correction(start):
    def export():
        session.export()
        wait_until(lambda: session.state()["export"]["isOver"], 0.02)
        assert not session.state()["export"]["error"]
        return Path("out/masks/clip/00004.png").read_bytes()

    request = request_for(write_video("clip.mp4", two_shots()[:8]))
    session, _ = start(request)
    follow(session)
    automatic = export()
    session.add(ONE)
    assert export() != automatic
    session.move(-1)
    assert "--replace" in session.command()
    assert export() == automatic

    runs.carry_out(runs.plan(replace(request, out="out", points=[[4, TWO.x, TWO.y]])))
    with pytest.raises(UsageError, match="has corrections that this run lacks"):
        session.export()


def test_a_damaged_result_is_mended(start):
    session, run = start(request_for(write_video("clip.mp4", two_shots())))
    follow(session)
    before = objects(session, 5)
    next(Path("store/results", run.pipeline.ids["masks"], "score").glob("c.5.*")).write_text("x")
    with pytest.raises(UsageError, match="being computed again"):
        objects(session, 5)
    settle(session)
    assert objects(session, 5) == before


def history_of(video, file=None):
    return History.open(runs.plan(request_for(video)).pipeline, Path("out"), file)


def test_an_edit_of_the_file_is_kept_and_can_be_undone(command):
    video = write_video("clip.mp4", two_shots()[:2])
    with history_of(video) as history:
        history.push((ONE,))
    save_corrections(history.file, [TWO])
    with history_of(video) as history:
        assert history.corrections == (TWO,)
        history.move(-1)
    assert load_corrections(history.file) == [ONE]

    next(Path("out/.motionmask/reviews").glob("*.json")).write_text("{")
    with history_of(video) as history:
        assert (history.corrections, history.neighbour(-1)) == ((ONE,), None)


def test_another_video_of_the_same_name_does_not_get_the_corrections(command):
    with history_of(write_video("a/clip.mp4", two_shots()[:2])) as history:
        history.push((ONE,))
    other = write_video("b/clip.mp4", two_shots()[:3])
    with pytest.raises(UsageError, match="another video"), history_of(other):
        pass
