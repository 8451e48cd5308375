"""All the videos of one request."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...errors import UsageError
from ...exports import recorded_files
from ...media.search import Search
from ...media.sources import OPEN_END
from ...store.leases import lease
from ...store.store import Store
from ...urls import Location, Url, locate, storage_errors
from ..pipeline.settings import Settings
from ..scheduling.workers import Workers
from .request import Request
from .saved import Saved
from .space import fit_into_store
from .video import COMPUTING, Phase, VideoRun


@storage_errors()
def plan_runs(request: Request, *, dry: bool = False) -> list[VideoRun]:
    """A run for each video, with its keys. Wrong usage raises, and a bad video fails alone."""
    if benchmark := request.benchmark:
        from .evaluation import benchmark_runs  # Scoring loads OpenCV and SciPy.

        store = Store.in_memory() if benchmark.predictions else Store.open(request.store)
        return benchmark_runs(request, benchmark, store)

    settings, given = request.load_settings(), request.read_masks()
    out = locate(request.out) if request.out else None
    if isinstance(out, Url):
        out.check()
    store = Store.open(request.store, create=not dry)
    folder = locate(request.saved_in) if request.saved_in else out
    search = Search([store.location], out or folder, recorded_files, request.join)
    sources = request.chosen(search.find(request.inputs))
    if given and len(sources) > 1:
        raise UsageError(f"--mask needs a single video, but there are {len(sources)}.")
    if request.read_corrections() and len(sources) > 1:
        raise UsageError(
            f"Corrections need a single video, but there are {len(sources)}. For a batch, save "
            "each one's as corrections/NAME.json in the output folder."
        )
    start, stop = request.span
    frames = range(start, stop or OPEN_END, settings.as_dict()["frames"]["step"])
    runs = []
    for source in sources:
        saved = Saved.find(source.name, folder, request, frames) if folder else None
        runs.append(run := VideoRun(source, saved.added_to(request) if saved else request, store))
        run.left_out, run.saved = search.left_out, saved
        if saved and saved.corrections:
            _prepare_with_saved(run, saved, settings, out)
        else:
            run.prepare(settings, given, out)
    return runs


def _prepare_with_saved(
    run: VideoRun, saved: Saved, settings: Settings, out: Location | None
) -> None:
    try:
        run.prepare(settings, run.request.read_masks(), None)
    except UsageError as error:
        raise UsageError(f"With the corrections saved in {saved.file}: {error}") from None
    if run.pipeline and saved.video not in (None, *run.pipeline.footage):
        raise saved.refusal()
    if run.pipeline and out:
        run.prepare(settings, run.pipeline.given_by_frame, out)
    if run.exports and not saved.video and any(e.is_footage for e in run.exports.losses()):
        raise saved.refusal()


@contextmanager
def holding(runs: Sequence[VideoRun]) -> Iterator[str]:
    """Keep `cache prune` away from these videos, and yield the lease's path in the store."""
    store, pipelines = runs[0].store, [run.pipeline for run in runs if run.pipeline]
    with storage_errors(), lease(store, [pipeline.video_key for pipeline in pipelines]) as path:
        for run in runs:
            if run.pipeline and run.tally.stored.get("shots"):
                for name in run.pipeline.products:
                    store.result(run.pipeline.steps[name].id).mark_used()
        yield path


def longest_first(runs: Sequence[VideoRun]) -> list[list[VideoRun]]:
    """Grouped by video, so that shared stages are computed once and no worker waits at the end."""
    by_video: dict[str, list[VideoRun]] = defaultdict(list)
    for run in sorted(runs, key=_size, reverse=True):
        by_video[run.pipeline.video_key if run.pipeline else run.name].append(run)
    return list(by_video.values())


def due_phases(run: VideoRun) -> Iterator[Phase]:
    """Each remaining phase, once the one before has run. They begin anew if the pipeline does."""
    phases, may_change = run.remaining_phases(), True
    while True:
        if may_change and run.settle():
            fit_into_store([run])
            phases = run.remaining_phases()
        if not phases:
            return
        may_change = phases[0] in COMPUTING
        yield phases.pop(0)


def run_inline(run: VideoRun) -> None:
    """All that is left of a run, in this process."""
    try:
        for phase in due_phases(run):
            run.run_phase(phase, Workers())
    except Exception as error:
        run.fail(error)
    run.finished = True


def _size(run: VideoRun) -> tuple[int, int]:
    """Frames of a folder and bytes of a file, which are known before anything is decoded."""
    files = run.source.videos or [run.source.path]
    sizes = (each.stat().st_size if isinstance(each, Path) else each.size for each in files)
    return run.source.length or 0, sum(sizes)
