"""The commands. Each imports its work only when it runs, so that `--help` is quick."""

import atexit
import gc
import logging
import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from ..errors import MotionmaskError, UsageError
from ..urls import local_folder, storage_errors
from . import caching
from . import options as o
from .console import Warnings, complain

app = Typer(
    help="Find what moves in a video, with no clicks and no training.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(caching.app, name="cache")


@app.command()
def segment(
    inputs: o.Inputs,
    out: o.Out = o.DEFAULT_OUT,
    frames: o.Frames = None,
    masks: o.Masks = None,
    points: o.Points = None,
    boxes: o.Boxes = None,
    nots: o.Nots = None,
    corrections: o.Corrections = None,
    ignore: o.Ignore = None,
    roi: o.Roi = None,
    step: o.Step = None,
    fps: o.Fps = None,
    dry_run: Annotated[
        bool, o.Flag("--dry-run", help="Only list the stages that would run, and why.")
    ] = False,
    as_json: o.Json = False,
    export: o.Export = None,
    keep: o.Keep = None,
    background: o.Background = None,
    margin: o.Margin = None,
    choke: o.Choke = None,
    feather: o.Feather = None,
    min_event: o.MinEvent = None,
    event_gap: o.EventGap = None,
    event_padding: o.EventPadding = None,
    drop_intermediates: Annotated[
        bool,
        o.Flag(
            "--drop-intermediates",
            help="Save space in the store: keep the masks, but not the frames, flow and other "
            "steps towards them.",
            rich_help_panel=o.PIPELINE,
        ),
    ] = False,
    preset: o.Preset = None,
    config: o.Config = None,
    assignments: o.Set = None,
    stages: o.Stages = None,
    flow: o.Flow = None,
    store: o.StoreLocation = None,
    store_limit: o.StoreLimit = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Find what moves, and write one mask per frame to DIR/masks/NAME/FRAME.png."""
    from ..tasks.runs.videos import plan_runs
    from . import segmenting

    request = o.make_request(
        inputs,
        preset,
        config,
        assignments,
        stages,
        out=out,
        frames=frames,
        masks=masks,
        points=points,
        boxes=boxes,
        nots=nots,
        corrections=corrections,
        ignore=ignore,
        roi=roi,
        step=step,
        fps=fps,
        exports=export,
        keep=keep,
        background=background,
        margin=margin,
        choke=choke,
        feather=feather,
        min_event=min_event,
        event_gap=event_gap,
        event_padding=event_padding,
        drop_intermediates=drop_intermediates,
        flow=flow,
        store=store,
        store_limit=store_limit,
        workers=workers,
        scheduler=scheduler,
    )
    runs = plan_runs(request, dry=dry_run)
    if dry_run:
        segmenting.forecast(runs, as_json=as_json)
    else:
        runs = segmenting.carry_out(request, runs)
        segmenting.summarise(runs, as_json=as_json)
    raise Exit(0 if segmenting.succeeded(runs) else 1)


@app.command()
def evaluate(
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
    out: o.Out = o.DEFAULT_OUT,
    as_json: o.Json = False,
    preset: o.Preset = None,
    config: o.Config = None,
    assignments: o.Set = None,
    stages: o.Stages = None,
    flow: o.Flow = None,
    store: o.StoreLocation = None,
    store_limit: o.StoreLimit = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Segment a data set, and score the result against its ground truth."""
    from ..tasks.runs.request import Benchmark
    from . import evaluating

    benchmark = Benchmark(split, o.split_list(sequences), first_mask, predictions)
    request = o.make_request(
        [dataset],
        preset,
        config,
        assignments,
        stages,
        out=out,
        benchmark=benchmark,
        flow=flow,
        store=store,
        store_limit=store_limit,
        workers=workers,
        scheduler=scheduler,
    )
    raise Exit(0 if evaluating.evaluate(request, benchmark, as_json=as_json) else 1)


@app.command()
def sweep(
    dataset: o.Dataset,
    grid: Annotated[
        list[str], Option(metavar="KEY=V1,V2", help="A setting and its values. Repeat for more.")
    ],
    split: o.Split = None,
    sequences: o.Sequences = None,
    first_mask: o.FirstMask = False,
    out: o.Out = o.DEFAULT_OUT,
    as_json: o.Json = False,
    preset: o.Preset = None,
    config: o.Config = None,
    assignments: o.Set = None,
    stages: o.Stages = None,
    flow: o.Flow = None,
    store: o.StoreLocation = None,
    store_limit: o.StoreLimit = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Evaluate every combination of some settings, and rank them. Shared stages run once."""
    from ..configs.load import parse_grid
    from ..tasks.runs.request import Benchmark
    from . import evaluating

    benchmark = Benchmark(split, o.split_list(sequences), first_mask, grid=parse_grid(grid))
    request = o.make_request(
        [dataset],
        preset,
        config,
        assignments,
        stages,
        out=out,
        benchmark=benchmark,
        flow=flow,
        store=store,
        store_limit=store_limit,
        workers=workers,
        scheduler=scheduler,
    )
    raise Exit(0 if evaluating.sweep(request, benchmark, as_json=as_json) else 1)


@app.command()
def report(
    inputs: o.Inputs,
    out: o.Out = o.DEFAULT_OUT,
    frames: o.Frames = None,
    masks: o.Masks = None,
    points: o.Points = None,
    boxes: o.Boxes = None,
    nots: o.Nots = None,
    corrections: o.Corrections = None,
    ignore: o.Ignore = None,
    roi: o.Roi = None,
    step: o.Step = None,
    fps: o.Fps = None,
    truth: Annotated[
        Path | None,
        Option(metavar="DIR", help="Score against these true masks, named like their frames."),
    ] = None,
    min_event: o.MinEvent = None,
    event_gap: o.EventGap = None,
    event_padding: o.EventPadding = None,
    preset: o.Preset = None,
    config: o.Config = None,
    assignments: o.Set = None,
    stages: o.Stages = None,
    flow: o.Flow = None,
    store: o.StoreLocation = None,
    store_limit: o.StoreLimit = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Write one HTML page that shows every stage of a video, to DIR/report/NAME.html."""
    from ..configs.options import parse_exports
    from .reporting import report_on

    events = parse_exports(
        ["events"], min_event=min_event, event_gap=event_gap, event_padding=event_padding
    )
    request = o.make_request(
        inputs,
        preset,
        config,
        assignments,
        stages,
        frames=frames,
        masks=masks,
        points=points,
        boxes=boxes,
        nots=nots,
        corrections=corrections,
        ignore=ignore,
        roi=roi,
        step=step,
        fps=fps,
        restore_intermediates=True,
        flow=flow,
        store=store,
        store_limit=store_limit,
        workers=workers,
        scheduler=scheduler,
    )
    raise Exit(0 if report_on(request, local_folder(out), truth, events) else 1)


@app.command()
def review(
    video: Annotated[str, Argument(help="A video file or a folder of frames.", show_default=False)],
    out: o.Out = o.DEFAULT_OUT,
    corrections: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Where corrections are saved. By default NAME.json in DIR/corrections.",
        ),
    ] = None,
    port: o.Port = 0,
    browser: Annotated[bool, o.Flag(help="Open the page in a browser.")] = True,
    frames: o.Frames = None,
    masks: o.Masks = None,
    ignore: o.Ignore = None,
    roi: o.Roi = None,
    step: o.Step = None,
    fps: o.Fps = None,
    preset: o.Preset = None,
    config: o.Config = None,
    assignments: o.Set = None,
    stages: o.Stages = None,
    flow: o.Flow = None,
    store: o.StoreLocation = None,
    store_limit: o.StoreLimit = None,
) -> None:
    """Open a local page on which to see the result, correct it, and export it."""
    from . import reviewing

    options = {"frames": frames, "step": step, "fps": fps, "flow": flow, "store": store}
    options |= {"ignore": ignore, "roi": roi, "store_limit": store_limit}
    request = o.make_request([video], preset, config, assignments, stages, masks=masks, **options)
    typed = {"preset": preset, "config": config, "set": assignments, "stage": stages, "mask": masks}
    file = corrections and corrections.expanduser()
    reviewing.review(
        request, local_folder(out), file, typed | options, port=port, opens_browser=browser
    )


@app.command("config")
def print_config(
    preset: o.Preset = None,
    config: o.Config = None,
    assignments: o.Set = None,
    stages: o.Stages = None,
) -> None:
    """Print every setting with its meaning, as a file for --config."""
    settings = o.make_request([], preset, config, assignments, stages).load_settings()
    sys.stdout.buffer.write(settings.as_toml().encode())


@app.command()
def demo(
    out: o.Out = "motionmask-demo",
    preset: o.Preset = None,
    store: o.StoreLocation = None,
    workers: o.Workers = None,
) -> None:
    """Generate a short clip, segment it, and write its masks and a preview."""
    from .demonstrating import demonstrate

    request = o.make_request([], preset, store=store, workers=workers)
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
