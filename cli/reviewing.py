"""What `review` does and says."""

import secrets
import threading
import webbrowser
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import InputError, UsageError
from ..exports.summary import Summary
from ..review import runs
from ..review.batch import Batch
from ..review.history import Corrections, History
from ..review.server import listen, make_server
from ..review.session import Session
from ..review.work import Task
from ..tasks.runs.request import Request
from ..tasks.runs.saved import saved_path
from ..tasks.runs.videos import holding, plan_runs
from ..tasks.threads import one_thread
from .console import StageBars, messages
from .segmenting import carry_out


def review(
    request: Request,
    out: Path,
    corrections: Path | None,
    typed: Mapping[str, object],
    *,
    port: int,
    opens_browser: bool,
) -> None:
    """Until Ctrl-C. `typed` are the options that made `request`, with their values."""
    with ExitStack() as stack:
        listener = stack.enter_context(listen(port))
        videos = _segment_batch(request, out, corrections)
        stack.enter_context(one_thread())  # For good, or a job's end would undo it for the others.
        batch = Batch(videos, partial(_open_session, request, out, corrections, typed))
        stack.callback(batch.close)

        token = secrets.token_urlsafe(24)
        server = make_server(batch, token)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
        print(f"The review is at {address}", flush=True)
        saved = out / saved_path("NAME") if videos else batch.describe()["file"]
        messages.print(f"Corrections are saved to {saved} as you make them. Ctrl-C ends it.")
        if opens_browser:
            with suppress(OSError):  # The address is printed.
                stack.enter_context(_opening_browser(address))
        try:
            server.run([listener])
        except KeyboardInterrupt:
            messages.print(f"\nTo export the corrected result, run:\n{batch.session().command()}")


def _segment_batch(request: Request, out: Path, corrections: Path | None) -> list[Summary]:
    """If there are several videos, they are put in order by their results."""
    if len(plan_runs(request, dry=True)) == 1:
        return []
    if corrections:
        raise UsageError("--corrections needs a single video. A batch has a file for each.")
    request = replace(request, saved_in=str(out))
    done = carry_out(request, plan_runs(request))
    if not (videos := [run.summary for run in done if run.summary]) or all(e.error for e in videos):
        raise InputError("None of the videos can be reviewed.")
    return videos


@contextmanager
def _open_session(
    request: Request, out: Path, file: Path | None, typed: Mapping[str, object], name: str | None
) -> Iterator[Session]:
    if name:
        request, typed = replace(request, only=[name]), {**typed, "only": name}
    uncorrected = runs.plan(request)
    assert uncorrected.pipeline
    with History.open(uncorrected.pipeline, out, file) as history, holding([uncorrected]):
        if history.file.resolve() != (out / saved_path(uncorrected.name)).resolve():
            request = replace(request, saved_in=str(out))  # Its exports would have those too.
        session = Session(request, out, typed, history, _first_result(request, history))
        threading.Thread(target=session.work, daemon=True).start()
        with closing(session):
            yield session


def _first_result(request: Request, history: History) -> Task:
    def segment(corrections: Corrections) -> Task:
        run = runs.plan(runs.with_corrections(request, corrections, history.file))
        with StageBars() as bars:
            bars.follow([run])
            runs.carry_out(run)
        return Task(run, corrections, is_over=True)

    try:
        return segment(history.corrections)
    except UsageError as error:
        if not history.corrections:
            raise
        raise UsageError(f"With the corrections saved in {history.file}: {error}") from None
    except InputError:
        if not history.corrections:
            raise
    return segment(())  # The page then shows the error, and can undo its cause.


@contextmanager
def _opening_browser(address: str) -> Iterator[None]:
    """By way of a file, since all users of a machine can read a browser's command line."""
    # Ubuntu's browsers read only the home folder, and nothing hidden in it.
    with TemporaryDirectory(prefix="motionmask-review-", dir=Path.home()) as folder:
        page = Path(folder, "review.html")
        page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={address}">')
        threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        yield
