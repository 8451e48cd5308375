"""The commands. Each imports its work only when it runs, so that `--help` is quick."""

import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from ..errors import MotionmaskError, UsageError
from . import options as o
from .console import complain

app = Typer(
    help="Find what moves in a video, with no clicks and no training.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def segment(
    inputs: Annotated[
        list[Path],
        Argument(help="Video files, folders of frames, or trees of those.", show_default=False),
    ],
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
    from ..flows.orders import Request, Site
    from ..store.store import Store
    from . import segmenting

    kept = o.parse_numbers("--keep", *keep or ())
    request = Request(
        o.parse_settings(preset, config, assignments, ignore),
        out,
        parse_exports(export or (), background=background, margin=margin, keep=kept),
        o.parse_frames(frames),
        segmenting.read_given(masks),
        flow,
    )
    site = Site(Store.open(store, create=not dry_run), workers, scheduler)
    orders = segmenting.place_orders(inputs, request, site.store)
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

    request = Request(o.parse_settings(preset, config, assignments), out, flow_folder=flow)
    benchmark = open_dataset(dataset, split, o.split_list(sequences))
    site = Site(Store.open(store, create=not predictions), workers, scheduler)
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
        Request(load_settings(preset, config, fixed), out, flow_folder=flow),
        Site(Store.open(store), workers, scheduler),
        parse_grid(grid),
        lambda point: load_settings(preset, config, {**fixed, **point}),
        first_mask=first_mask,
        as_json=as_json,
    )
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
    out: o.Out = Path("motionmask-demo"),
    preset: o.Preset = None,
    store: o.StoreLocation = None,
    workers: o.Workers = None,
) -> None:
    """Make a short clip with a known answer, segment it, and leave masks and a preview."""
    from ..flows.orders import Site
    from ..store.store import Store
    from .demonstrating import demonstrate

    succeeded = demonstrate(out, o.parse_settings(preset), Site(Store.open(store), workers))
    raise Exit(0 if succeeded else 1)


def main() -> None:
    # Unwind on SIGTERM as on Ctrl-C, so that the flow run is closed and the servers stop.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        app()
    except (MotionmaskError, OSError) as error:
        complain(error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
