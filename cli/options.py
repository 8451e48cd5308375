"""The options that commands share. This module imports nothing heavy, so `--help` is quick."""

import re
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..errors import UsageError

if TYPE_CHECKING:
    from ..tasks.runs.request import Request

PIPELINE = "Pipeline"
CORRECTIONS = "Corrections"
EXPORTS = "Exports"
DEFAULT_OUT = "motionmask-out"

Flag = partial(Option, metavar="")
"""Typer's help would say `<bool>`, as if it took a value."""

Preset = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The method: default; fast, on smaller frames; best, with pretrained models; or the "
        "papers' hu2018 and zhang2016.",
        rich_help_panel=PIPELINE,
    ),
]
Config = Annotated[
    str | None,
    Option(
        metavar="FILE",
        help="A TOML file of settings, as `motionmask config` prints.",
        rich_help_panel=PIPELINE,
    ),
]
Set = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change one setting. `motionmask config` lists them.",
        rich_help_panel=PIPELINE,
    ),
]
Stages = Annotated[
    list[str] | None,
    Option(
        "--stage",
        metavar="MODULE:NAME",
        help="Use a stage of your own. It replaces any built-in stage of the same name.",
        rich_help_panel=PIPELINE,
    ),
]
Flow = Annotated[
    str | None,
    Option(
        metavar="DIR",
        help="Your own optical flow: DIR/NAME/forward/FRAME.flo and DIR/NAME/backward/FRAME.flo.",
        rich_help_panel=PIPELINE,
    ),
]
StoreLocation = Annotated[
    str | None,
    Option(
        "--store",
        metavar="PATH_OR_URL",
        help="Where every stage's results are cached. By default $MOTIONMASK_STORE, or else in "
        "your cache folder.",
        rich_help_panel=PIPELINE,
    ),
]
StoreLimit = Annotated[
    str | None,
    Option(
        metavar="SIZE",
        help="The store's largest size, such as 500MB or none. By default 20GB for the store in "
        "your cache folder, and none for any other.",
        rich_help_panel=PIPELINE,
    ),
]
Workers = Annotated[
    int | None,
    Option(
        min=1,
        metavar="N",
        help="Worker processes. By default one per core.",
        rich_help_panel=PIPELINE,
    ),
]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Run on the Dask cluster with this scheduler.",
        rich_help_panel=PIPELINE,
    ),
]

Inputs = Annotated[
    list[str],
    Argument(
        help="Video files, folders of frames, folders to search for those, s3:// URLs, or a .txt "
        "file that lists inputs.",
        show_default=False,
    ),
]
Out = Annotated[str, Option("--out", "-o", metavar="DIR", help="The output folder.")]
Port = Annotated[
    int, Option(metavar="N", min=0, max=65535, help="The port on 127.0.0.1, or 0 for any free one.")
]
Json = Annotated[bool, Flag("--json", help="Print the outcome as one JSON object.")]
Frames = Annotated[
    str | None, Option(metavar="A:B", help="Take frames A to B-1 only, counted from 0.")
]
Masks = Annotated[
    list[str] | None,
    Option(
        "--mask",
        metavar="FRAME=FILE",
        help="Pick what this mask image shows. Its own frame comes out as given.",
        rich_help_panel=CORRECTIONS,
    ),
]
Points = Annotated[
    list[str] | None,
    Option(
        "--point",
        metavar="FRAME:X,Y",
        help="Pick the object at this pixel. In a shot with any pick, only the picked objects "
        "are masked.",
        rich_help_panel=CORRECTIONS,
    ),
]
Boxes = Annotated[
    list[str] | None,
    Option(
        "--box",
        metavar="FRAME:X,Y,W,H",
        help="Pick the object that fills this box.",
        rich_help_panel=CORRECTIONS,
    ),
]
Nots = Annotated[
    list[str] | None,
    Option(
        "--not",
        metavar="FRAME:X,Y",
        help="Remove the object at this pixel. Of a picked object, remove only that part.",
        rich_help_panel=CORRECTIONS,
    ),
]
Corrections = Annotated[
    str | None,
    Option(
        metavar="FILE",
        help="A file of corrections, as `motionmask review` saves it.",
        rich_help_panel=CORRECTIONS,
    ),
]
Ignore = Annotated[
    list[str] | None,
    Option(
        metavar="REGION",
        help="Leave a region out of the analysis and the masks: a rectangle X,Y,W,H in the "
        "video's pixels, a polygon X,Y,X,Y,X,Y..., or a mask image.",
    ),
]
Roi = Annotated[
    list[str] | None,
    Option(metavar="REGION", help="Analyse only this region, given as for --ignore."),
]
Step = Annotated[int | None, Option(metavar="N", help="Take every Nth frame.")]
Fps = Annotated[
    str | None,
    Option(
        metavar="RATE",
        help="The input's frames a second, such as 30 or 30000/1001. It replaces a video's own "
        "times. By default, a folder of frames plays at 24.",
    ),
]

Export = Annotated[
    list[str] | None,
    Option(
        metavar="KIND[:FORMAT]",
        help="Also write preview, cutout, matte, composite, objects, colmap, nerfstudio, coco, "
        "yolo, mot, tracks or events. Repeat for more. With a format: cutout:webm, masks:zarr, or "
        "events:mp4 for a clip of each event.",
        rich_help_panel=EXPORTS,
    ),
]
Keep = Annotated[
    list[str] | None,
    Option(
        metavar="ID|CLASS,…",
        help="Export only these objects, by the ids that the preview shows. With --preset best, "
        "also by class, such as person.",
        rich_help_panel=EXPORTS,
    ),
]
Background = Annotated[
    str | None,
    Option(
        metavar="COLOUR|IMAGE|blur",
        help="The background for --export composite. By default green.",
        rich_help_panel=EXPORTS,
    ),
]
Margin = Annotated[
    int | None,
    Option(
        metavar="PIXELS",
        help="Grow colmap and nerfstudio masks by this. By default 1% of the diagonal.",
        rich_help_panel=EXPORTS,
    ),
]
Choke = Annotated[
    float | None,
    Option(
        metavar="PIXELS",
        help="Move the edge of a cutout, matte or composite inwards, or outwards if negative.",
        rich_help_panel=EXPORTS,
    ),
]
Feather = Annotated[
    float | None,
    Option(
        metavar="PIXELS",
        help="Blur that edge this far to each side.",
        rich_help_panel=EXPORTS,
    ),
]
MinEvent = Annotated[
    float | None,
    Option(
        metavar="SECONDS", help="Leave out shorter events. By default 0.2.", rich_help_panel=EXPORTS
    ),
]
EventGap = Annotated[
    float | None,
    Option(
        metavar="SECONDS",
        help="Join events that are at most this far apart. By default 2.",
        rich_help_panel=EXPORTS,
    ),
]
EventPadding = Annotated[
    float | None,
    Option(
        metavar="SECONDS",
        help="Add this before and after each event. By default 0.",
        rich_help_panel=EXPORTS,
    ),
]

Dataset = Annotated[
    str,
    Argument(help="The top folder of a data set with true masks or tracks.", show_default=False),
]
Split = Annotated[str | None, Option(metavar="NAME", help="The split to score, such as val.")]
Sequences = Annotated[str | None, Option(metavar="A,B", help="Score only these sequences.")]
FirstMask = Annotated[
    bool,
    Flag("--first-mask", help="Semi-supervised: start from each sequence's first true mask."),
]


def make_request(
    inputs: list[str],
    preset: str | None,
    config: str | None = None,
    assignments: list[str] | None = None,
    stages: list[str] | None = None,
    *,
    masks: list[str] | None = None,
    corrections: str | None = None,
    points: list[str] | None = None,
    boxes: list[str] | None = None,
    nots: list[str] | None = None,
    ignore: list[str] | None = None,
    roi: list[str] | None = None,
    keep: list[str] | None = None,
    **others: Any,
) -> "Request":
    """Turn options, as they were typed, into plain values."""
    from ..configs.load import parse_assignments
    from ..configs.options import parse_kept
    from ..flows.launch import with_workers_device
    from ..tasks.runs.request import Request

    request = Request(
        inputs,
        preset=preset,
        config=config,
        settings=parse_assignments(assignments or ()),
        stages=stages,
        masks=parse_mask_files(masks),
        corrections=[
            *filter(None, [corrections]),
            *(parse_mark("box", text) for text in boxes or ()),
            *(parse_mark("point", text) for text in points or ()),
            *(parse_mark("not", text) for text in nots or ()),
        ],
        ignore=[parse_region(text) for text in ignore or ()],
        roi=[parse_region(text) for text in roi or ()],
        keep=[*map(parse_kept, split_list(*keep or ()))],
        **others,
    )
    return with_workers_device(request.resolved())


def parse_mask_files(assignments: list[str] | None) -> dict[int, str]:
    files: dict[int, str] = {}
    for assignment in assignments or ():
        match = re.fullmatch(r"\s*(\d+)\s*=(.+)", assignment)
        if not match:
            raise UsageError(f"--mask {assignment}: write it as FRAME=FILE, such as 0=first.png.")
        if int(match[1]) in files:
            raise UsageError(f"--mask is given twice for frame {int(match[1])}.")
        files[int(match[1])] = match[2]
    return files


def parse_mark(kind: str, text: str) -> dict[str, Any]:
    """An entry as a corrections file has it."""
    from ..configs.corrections import as_entry, mark_from

    is_box = kind == "box"
    number = r"\s*(-?\d+\.?\d*)\s*"
    match = re.fullmatch(r"\s*(\d{1,9})\s*:" + ",".join([number] * (4 if is_box else 2)), text)
    if not match:
        form = "FRAME:X,Y,W,H, such as 0:90,40,60,120" if is_box else "FRAME:X,Y, such as 0:120,80"
        raise UsageError(f"--{kind} {text}: write it as {form}.")
    return as_entry(mark_from(kind, list(map(float, match.groups())), f"--{kind} {text}"))


def parse_region(text: str) -> list[int] | str:
    """Numbers, with commas, spaces or semicolons between them. All else is a picture's path."""
    if not re.fullmatch(r"[-\d\s,;.]+", text):
        return text
    return parse_numbers("The region", re.sub(r"[\s;]", ",", text))


def split_list(*texts: str | None) -> list[str]:
    return [item.strip() for text in texts if text for item in text.split(",") if item.strip()]


def parse_numbers(option: str, *texts: str) -> list[int]:
    try:
        return [int(item) for item in split_list(*texts)]
    except ValueError:
        raise UsageError(f"{option} {' '.join(texts)}: give whole numbers, with commas.") from None
