"""Each run's row in the summary, and keeping the output folder's table up to date."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from ...errors import MotionmaskError
from ...exports.summary import FILE, Rows, Summary, read_rows, update_rows
from ...store.keys import key_of
from ...store.result import CorruptChunk
from ...urls import locate, storage_errors
from .exports import StoredSegmentation, stamp_of
from .video import VideoRun


@contextmanager
def summarising(runs: Sequence[VideoRun]) -> Iterator[None]:
    """Give each run that has ended its `summary`, also if the others are cut short."""
    try:
        yield
    finally:
        if not runs[0].request.benchmark:
            _summarise([run for run in runs if run.finished])


def _summarise(runs: Sequence[VideoRun]) -> None:
    out = locate(runs[0].request.out) if runs and runs[0].request.out else None
    try:
        with storage_errors():
            known = read_rows(out) if out else {}
            rows = [row for run in runs if (row := _row(run, known))]
            if out and rows:
                update_rows(out, rows)
    except (MotionmaskError, OSError) as error:  # The masks do not depend on it.
        if not all(run.error for run in runs):  # Or their own errors say enough.
            logging.getLogger("motionmask").warning(f"{FILE} is not up to date. {error}")


def _row(run: VideoRun, known: Rows) -> tuple[str, Summary] | None:
    if run.error or not run.pipeline:
        run.summary = Summary(run.name, "failed", run.error_message)
        return "", run.summary
    options = run.request.export_options()
    key = key_of(
        stamp_of(run.pipeline.ids), options.min_event, options.event_gap, options.event_padding
    )
    earlier_key, summary = known.get(run.name, ("", None))
    with suppress(CorruptChunk):  # The masks are out already.
        if not summary or key != earlier_key:
            summary = Summary.of(run.name, StoredSegmentation(run.store, run.pipeline.ids), options)
        run.summary = summary
        return key, summary
    return None
