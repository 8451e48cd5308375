"""What `report` does and says."""

from pathlib import Path

from ..configs.options import ExportOptions
from ..errors import InputError
from ..exports.documents import Document
from ..exports.summary import Summary
from ..report.index_page import INDEX, strip_name, write_index, write_strip
from ..report.video_page import check_reports, write_report
from ..tasks.runs.exports import StoredSegmentation
from ..tasks.runs.request import Request
from ..tasks.runs.video import VideoRun
from ..tasks.runs.videos import holding, plan_runs
from ..tasks.scheduling.workers import Workers
from .console import complain, messages
from .segmenting import carry_out, succeeded


def report_on(request: Request, out: Path, truth: Path | None, events: ExportOptions) -> bool:
    planned = plan_runs(request)
    names, is_batch = [run.name for run in planned], len(planned) > 1
    check_reports(names, out, truth)
    for name in [INDEX, *map(strip_name, names)] if is_batch else ():
        Document(out, name).check()
    runs, summaries = carry_out(request, planned), []
    for run in runs:
        try:
            if run.pipeline and not run.error:
                path = write_report(run.pipeline, run.store, out, truth, events)
                messages.print(f"Report: {path}")
                summaries += [_list(run, out, events)] if is_batch else []
        except InputError as error:
            complain(error)
            run.fail(error)
        if run.pipeline and run.drops:
            with holding([run]):
                run.run_phase("drop", Workers())
    if is_batch:
        summaries += [Summary(run.name, "failed", run.error_message) for run in runs if run.error]
        messages.print(f"Index: {write_index(summaries, out)}")
    return succeeded(runs)


def _list(run: VideoRun, out: Path, events: ExportOptions) -> Summary:
    assert run.pipeline
    result = StoredSegmentation(run.store, run.pipeline.ids)
    write_strip(run.source, result, out)
    return Summary.of(run.name, result, events)
