"""The commands. Each imports its work only when it runs, so that `--help` is quick."""

import atexit
import gc
import logging
import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option, Typer

from ..configs.options import (
    DATA_SET_TAKES,
    GROUPS,
    Corrections,
    DataSet,
    Input,
    Method,
    Runtime,
    names_of,
)
from ..errors import MotionmaskError, UsageError
from ..urls import local_folder, locate, storage_errors
from . import caching
from . import options as o
from .console import Warnings, complain

app = Typer(
    help="Find what moves in a video, with no clicks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(caching.app, name="cache")


_BENCHMARK = Method, Runtime, "flow", "out", "replace"
_SHOWN = "min_event", "event_gap", "event_padding", "lines", "zones"
"""The options of exports that a report follows too."""


@app.command(cls=o.NamingKinds)
@o.taking(*GROUPS)
def segment(
    typed: o.Typed,
    inputs: o.Inputs,
    dry_run: Annotated[
        bool, o.Flag("--dry-run", help="Only list the stages that would run, and why.")
    ] = False,
    as_json: o.Json = False,
) -> None:
    """Find what moves, and write one mask per frame to DIR/masks/NAME/FRAME.png."""
    from ..tasks.runs.videos import plan_runs
    from . import segmenting

    request = o.make_request(inputs, {"out": o.DEFAULT_OUT} | typed)
    runs = plan_runs(request, dry=dry_run)
    if dry_run:
        segmenting.forecast(runs, as_json=as_json)
    else:
        runs = segmenting.carry_out(request, runs)
        segmenting.summarise(runs, as_json=as_json)
    raise Exit(0 if segmenting.succeeded(runs) else 1)


@app.command()
@o.taking(DataSet, *DATA_SET_TAKES, "out")
def dataset(
    typed: o.Typed,
    inputs: o.Inputs,
    reviewed: Annotated[
        str | None,
        Option(metavar="DIR", help="Take the corrections saved there. By default those in --out."),
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Write one labelled data set from many videos, split into DIR/train and DIR/val."""
    from .datasets import make_data_set

    options = DataSet(**{name: typed.pop(name) for name in names_of(DataSet) & typed.keys()})
    out = typed.pop("out", o.DEFAULT_OUT)
    request = o.make_request(inputs, typed, saved_in=reviewed or out)
    raise Exit(0 if make_data_set(request, locate(out), options, as_json=as_json) else 1)


@app.command()
@o.taking(*_BENCHMARK, without=["drop_intermediates"])
def evaluate(
    typed: o.Typed,
    dataset: o.Dataset,
    split: o.Split = None,
    sequences: o.Sequences = None,
    predictions: Annotated[
        str | None,
        Option(
            metavar="DIR",
            help="Segment nothing, and score existing results: DIR/NAME/FRAME.png, or "
            "DIR/NAME.txt for MOTChallenge.",
        ),
    ] = None,
    first_mask: o.FirstMask = False,
    as_json: o.Json = False,
) -> None:
    """Segment a data set, and score the result against its ground truth."""
    from ..tasks.runs.request import Benchmark
    from . import evaluating

    benchmark = Benchmark(split, o.split_list(sequences), first_mask, predictions)
    request = o.make_request([dataset], {"out": o.DEFAULT_OUT} | typed, benchmark=benchmark)
    raise Exit(0 if evaluating.evaluate(request, benchmark, as_json=as_json) else 1)


@app.command()
@o.taking(*_BENCHMARK, without=["drop_intermediates"])
def sweep(
    typed: o.Typed,
    dataset: o.Dataset,
    grid: Annotated[
        list[str], Option(metavar="KEY=V1,V2", help="A setting and its values. Repeat for more.")
    ],
    split: o.Split = None,
    sequences: o.Sequences = None,
    first_mask: o.FirstMask = False,
    as_json: o.Json = False,
) -> None:
    """Evaluate every combination of some settings, and rank them. Shared stages run once."""
    from ..configs.load import parse_grid
    from ..tasks.runs.request import Benchmark
    from . import evaluating

    benchmark = Benchmark(split, o.split_list(sequences), first_mask, grid=parse_grid(grid))
    request = o.make_request([dataset], {"out": o.DEFAULT_OUT} | typed, benchmark=benchmark)
    raise Exit(0 if evaluating.sweep(request, benchmark, as_json=as_json) else 1)


@app.command()
@o.taking(Input, Method, Corrections, Runtime, "out", *_SHOWN, without=["drop_intermediates"])
def report(
    typed: o.Typed,
    inputs: o.Inputs,
    truth: Annotated[
        Path | None,
        Option(metavar="DIR", help="Score against these true masks, named like their frames."),
    ] = None,
) -> None:
    """Write one HTML page that shows every stage of a video, to DIR/report/NAME.html.

    Several videos also get DIR/index.html, which lists the doubtful ones first.
    """
    from ..exports import parse_exports
    from .reporting import report_on

    zones = typed.get("zones") if "count" in typed else None
    events = parse_exports(
        ["events", "preview"], **{name: typed.pop(name, None) for name in _SHOWN}
    )
    out = local_folder(typed.pop("out", o.DEFAULT_OUT))
    request = o.make_request(
        inputs, typed, zones=zones, saved_in=str(out), restore_intermediates=True
    )
    raise Exit(0 if report_on(request, out, truth, events) else 1)


@app.command()
@o.taking(Input, Method, "masks", "zones", "out", "replace", "store", "store_limit")
def review(
    typed: o.Typed,
    inputs: o.Inputs,
    corrections: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="Where corrections are saved. By default NAME.json in DIR/corrections.",
        ),
    ] = None,
    port: o.Port = 0,
    browser: Annotated[bool, o.Flag(help="Open the page in a browser.")] = True,
) -> None:
    """Open a local page on which to see results, correct them, and export them."""
    from . import reviewing

    file, *others = [each.expanduser() for each in corrections or ()] or [None]
    if others:
        raise UsageError("A review saves to one file: give --corrections once.")
    out = local_folder(typed.pop("out", o.DEFAULT_OUT))
    request = o.make_request(inputs, typed)
    reviewing.review(request, out, file, typed, port=port, opens_browser=browser)


@app.command("config")
@o.taking(Method)
def print_config(typed: o.Typed) -> None:
    """Print every setting with its meaning, as a file for --config."""
    sys.stdout.buffer.write(o.make_request([], typed).load_settings().as_toml().encode())


@app.command()
@o.taking("preset", "replace", "store", "workers")
def demo(
    typed: o.Typed,
    out: Annotated[
        str, Option("--out", "-o", metavar="DIR", help="The output folder.")
    ] = "motionmask-demo",
) -> None:
    """Generate a short clip, segment it, and write its masks and a preview."""
    from .demonstrating import demonstrate

    request = o.make_request([], typed)
    raise Exit(0 if demonstrate(request, local_folder(out)) else 1)


@app.command()
def ui(
    port: o.Port = 4200,
) -> None:
    """Show past and live runs in Prefect's web interface, until Ctrl-C."""
    from ..flows.server import named_server, new_password, private_server

    if named_server():
        raise UsageError(
            "PREFECT_API_URL is set, so runs are recorded on that server. Open its UI."
        )
    password = new_password()
    with private_server(port, with_ui=True, password=password) as server:
        print(f"Runs are at {server.address()}/v2/runs", flush=True)
        print(f"The password is {password}", flush=True)
        server.wait()


def main() -> None:
    # Unwind on SIGTERM as on Ctrl-C, so that the flow run is closed and the servers stop.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    # Imports make many objects that all stay, so looking for garbage often, or at exit, is wasted.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    logging.getLogger("motionmask").handlers = [Warnings()]
    logging.getLogger("motionmask").propagate = False
    try:
        with storage_errors():
            app()
    except (MotionmaskError, OSError) as error:
        complain(error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
