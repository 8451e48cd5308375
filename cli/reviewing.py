"""What `review` does and says."""

import secrets
import threading
import webbrowser
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import InputError
from ..review import runs
from ..review.history import Corrections, History
from ..review.server import listen, make_server
from ..review.session import Session, Task
from ..tasks.runs.request import Request
from ..tasks.runs.saved import saved_path
from ..tasks.runs.videos import holding
from ..tasks.threads import one_thread
from .console import StageBars, messages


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
    uncorrected = runs.plan(request)
    assert uncorrected.pipeline
    with ExitStack() as stack:
        listener = stack.enter_context(listen(port))
        history = stack.enter_context(History.open(uncorrected.pipeline, out, corrections))
        if history.file.resolve() != (out / saved_path(uncorrected.name)).resolve():
            request = replace(request, saved_in=str(out))  # Its exports would have those too.
        stack.enter_context(holding([uncorrected]))
        stack.enter_context(one_thread())  # For good, or a job's end would undo it for the others.
        session = Session(request, out, typed, history, _first_result(request, history))
        threading.Thread(target=session.work, daemon=True).start()
        stack.callback(session.close)

        token = secrets.token_urlsafe(24)
        server = make_server(session, token)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
        print(f"The review is at {address}", flush=True)
        messages.print(f"Corrections are saved to {history.file} as you make them. Ctrl-C ends it.")
        if opens_browser:
            _open_browser(address, Path(stack.enter_context(TemporaryDirectory())))
        try:
            server.run([listener])
        except KeyboardInterrupt:
            messages.print(f"\nTo export the corrected result, run:\n{session.command()}")


def _first_result(request: Request, history: History) -> Task:
    def segment(corrections: Corrections) -> Task:
        run = runs.plan(runs.with_corrections(request, corrections, history.file))
        with StageBars() as bars:
            bars.follow([run])
            runs.carry_out(run)
        return Task(run, corrections, is_over=True)

    try:
        return segment(history.corrections)
    except InputError:
        if not history.corrections:
            raise
    return segment(())  # The page then shows the error, and can undo its cause.


def _open_browser(address: str, private_folder: Path) -> None:
    """By way of a file, since all users of a machine can read a browser's command line."""
    page = private_folder / "review.html"
    page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={address}">')
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
