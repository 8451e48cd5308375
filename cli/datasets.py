"""What `dataset` does and says."""

import json

from ..configs.options import DataSet
from ..exports.dataset.selection import SPLITS
from ..tasks.runs.dataset import DataSetRun, describe_outcome
from ..tasks.runs.request import Request
from ..tasks.runs.videos import holding, plan_runs
from ..urls import Location
from .console import complain, messages
from .segmenting import carry_out, name_left_out, succeeded


def make_data_set(request: Request, out: Location, options: DataSet, *, as_json: bool) -> bool:
    planned = plan_runs(request)
    data_set = DataSetRun(planned, out, options)
    runs = carry_out(request, planned)
    sound = [run for run in runs if not run.error]
    with holding(runs):
        outcome = data_set.write(runs)
    for run in sound:
        if run.error:
            complain(run.error_message)
        elif run.saved:
            messages.print(f"{run.name}: {run.saved}")
    name_left_out(runs)
    for note in describe_outcome(outcome, options):
        messages.print(note)
    for split in SPLITS:
        videos = outcome.videos[split]
        messages.print(
            f"{split}: {outcome.frames[split]} frames of {videos} video{'s' * (videos != 1)}"
        )
    messages.print(f"Classes: {', '.join(outcome.classes) or 'none'}\nData set: {out}")
    if as_json:
        videos = [run.as_json() for run in runs]
        print(
            json.dumps({"videos": videos, "left_out": runs[0].left_out, "dataset": vars(outcome)})
        )
    return succeeded(runs)
