"""What `report` does and says."""

from pathlib import Path

from ..configs.options import ExportOptions
from ..errors import InputError
from ..report.video_page import check_reports, write_report
from ..tasks.runs.request import Request
from ..tasks.runs.videos import holding, plan_runs
from ..tasks.scheduling.workers import Workers
from .console import complain, messages
from .segmenting import carry_out, succeeded


def report_on(request: Request, out: Path, truth: Path | None, events: ExportOptions) -> bool:
    planned = plan_runs(request)
    check_reports([run.name for run in planned], out, truth)
    runs = carry_out(request, planned)
    for run in runs:
        try:
            if run.pipeline and not run.error:
                path = write_report(run.pipeline, run.store, out, truth, events)
                messages.print(f"Report: {path}")
        except InputError as error:
            complain(error)
            run.fail(error)
        if run.pipeline and run.drops:
            with holding([run]):
                run.run_phase("drop", Workers())
    return succeeded(runs)
