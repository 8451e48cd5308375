"""The commands. Each imports its work only when it runs, so that `--help` is quick."""

import atexit
import gc
import logging
import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option, Typer

from ..errors import InputError, MotionmaskError, UsageError
from ..urls import storage_errors
from . import caching
from . import options as o
from .console import Warnings, complain, messages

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
    ignore: o.Ignore = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would run, and why.")] = False,
    as_json: o.Json = False,
    export: o.Export = None,
    keep: o.Keep = None,
    background: o.Background = None,
    margin: o.Margin = None,
    drop_intermediates: Annotated[
        bool,
        Option(
            "--drop-intermediates",
            help="Delete each stage's results once they are used, and keep only the masks.",
            rich_help_panel=o.PIPELINE,
        ),
    ] = False,
    preset: o.Preset = None,
    config: o.Config = None,
    assignments: o.Set = None,
    flow: o.Flow = None,
    store: o.StoreLocation = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Write one mask per frame, to DIR/masks/NAME/FRAME.png."""
    from ..configs.exports import parse_exports
    from ..flows.orders import Request, Site, place_orders
    from ..store.store import Store
    from ..urls import locate
    from . import segmenting

    kept, mask_files = o.parse_numbers("--keep", *keep or ()), o.parse_mask_files(masks)
    request = Request(
        o.parse_settings(preset, config, assignments, ignore),
        locate(out),
        parse_exports(export or (), background=background, margin=margin, keep=kept),
        o.parse_frames(frames),
        segmenting.read_given(mask_files),
        flow,
        intermediates="drop" if drop_intermediates else "keep",
        protected=tuple(mask_files.values()),
    )
    site = Site(Store.open(store, create=not dry_run), workers, scheduler)
    orders = place_orders(inputs, request, site.store)
    if dry_run:
        raise Exit(0 if segmenting.forecast(orders, site.store, as_json=as_json) else 1)
    succeeded = segmenting.run_orders(orders, site, "segment", request)
    segmenting.summarise(orders, request, site.store, as_json=as_json)
    raise Exit(0 if succeeded else 1)


@app.command()
def evaluate(
    dataset: o.Dataset,
    split: o.Split = None,
    sequences: o.Sequences = None,
    predictions: Annotated[
        Path | None,
        Option(metavar="DIR", help="Score these masks, DIR/NAME/FRAME.png, and run no pipeline."),
    ] = None,
    first_mask: o.FirstMask = False,
    out: o.Out = o.DEFAULT_OUT,
    as_json: o.Json = False,
    preset: o.Preset = None,
    config: o.Config = None,
    assignments: o.Set = None,
    flow: o.Flow = None,
    store: o.StoreLocation = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Segment a benchmark, and score the masks by its own protocol."""
    from ..flows.orders import Request, Site
    from ..scoring.layouts import open_dataset
    from ..store.store import Store
    from . import evaluating

    settings = o.parse_settings(preset, config, assignments)
    request = Request(settings, o.parse_folder(out), flow_folder=flow)
    benchmark = open_dataset(dataset, split, o.split_list(sequences))
    site = Site(Store.in_memory() if predictions else Store.open(store), workers, scheduler)
    succeeded = evaluating.evaluate(
        benchmark, request, site, predictions, first_mask=first_mask, as_json=as_json
    )
    raise Exit(0 if succeeded else 1)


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
    flow: o.Flow = None,
    store: o.StoreLocation = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Evaluate every combination of some settings, and rank them. Shared stages run once."""
    from ..configs.load import load_settings, parse_assignments, parse_grid
    from ..flows.orders import Request, Site
    from ..scoring.layouts import open_dataset
    from ..store.store import Store
    from . import evaluating

    fixed = parse_assignments(assignments or ())
    succeeded = evaluating.sweep(
        open_dataset(dataset, split, o.split_list(sequences)),
        Request(load_settings(preset, config, fixed), o.parse_folder(out), flow_folder=flow),
        Site(Store.open(store), workers, scheduler),
        parse_grid(grid),
        lambda point: load_settings(preset, config, {**fixed, **point}),
        first_mask=first_mask,
        as_json=as_json,
    )
    raise Exit(0 if succeeded else 1)


@app.command()
def report(
    inputs: o.Inputs,
    out: o.Out = o.DEFAULT_OUT,
    frames: o.Frames = None,
    masks: o.Masks = None,
    ignore: o.Ignore = None,
    truth: Annotated[
        Path | None, Option(metavar="DIR", help="True masks, named as the frames are.")
    ] = None,
    preset: o.Preset = None,
    config: o.Config = None,
    assignments: o.Set = None,
    flow: o.Flow = None,
    store: o.StoreLocation = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Write one HTML page that shows every stage of a video, to DIR/report/NAME.html."""
    from dataclasses import replace

    from ..flows.orders import Request, Site, place_orders
    from ..store.store import Store
    from . import reporting, segmenting

    request = Request(
        o.parse_settings(preset, config, assignments, ignore),
        span=o.parse_frames(frames),
        given=segmenting.read_given(o.parse_mask_files(masks)),
        flow_folder=flow,
        intermediates="restore",
    )
    folder, site = o.parse_folder(out), Site(Store.open(store), workers, scheduler)
    orders = place_orders(inputs, request, site.store)
    reporting.check([order.name for order in orders], folder, truth)
    succeeded = segmenting.run_orders(orders, site, "report", request)
    for order in orders:
        try:
            if not order.error:
                page = reporting.report(order, replace(request, out=folder), site, truth)
                messages.print(f"Report: {page}")
        except InputError as error:
            complain(error)
            succeeded = False
    raise Exit(0 if succeeded else 1)


@app.command("config")
def print_config(
    preset: o.Preset = None,
    config: o.Config = None,
    assignments: o.Set = None,
    flow: o.Flow = None,
    store: o.StoreLocation = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Print every setting with its meaning, as a file for --config."""
    sys.stdout.buffer.write(o.parse_settings(preset, config, assignments).as_toml().encode())


@app.command()
def demo(
    out: o.Out = "motionmask-demo",
    preset: o.Preset = None,
    store: o.StoreLocation = None,
    workers: o.Workers = None,
) -> None:
    """Make a short clip with a known answer, segment it, and leave masks and a preview."""
    from ..flows.orders import Site
    from ..store.store import Store
    from .demonstrating import demonstrate

    site = Site(Store.open(store), workers)
    succeeded = demonstrate(o.parse_folder(out), o.parse_settings(preset), site)
    raise Exit(0 if succeeded else 1)


@app.command()
def ui(
    port: Annotated[int, Option(min=0, max=65535, help="On 127.0.0.1. 0 takes a free one.")] = 4200,
) -> None:
    """Show past and live runs in Prefect's web interface, until Ctrl-C."""
    from ..flows.orchestrator import named_server, private_server

    if named_server():
        raise UsageError("Runs go to the server that PREFECT_API_URL names. Open its own UI.")
    with private_server(port, with_ui=True) as server:
        print(f"Runs are at {server.address()}/v2/runs", flush=True)
        server.wait()


def main() -> None:
    # Unwind on SIGTERM as on Ctrl-C, so that the flow run is closed and the servers stop.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    # Imports make many objects that all stay, so looking for garbage often, or at exit, is wasted.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Threads that hand out jobs would wait 5 ms after each look at the store, while Prefect loads.
    sys.setswitchinterval(0.0002)
    logging.getLogger("motionmask").handlers = [Warnings()]
    logging.getLogger("motionmask").propagate = False
    try:
        with storage_errors():
            app()
    except (MotionmaskError, OSError) as error:
        complain(error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
