"""The options that commands share. This module imports nothing heavy, so `--help` is quick."""

import re
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..errors import UsageError

if TYPE_CHECKING:
    from ..tasks.request import Request

PIPELINE = "Pipeline"
CORRECTIONS = "Corrections"
EXPORTS = "Exports"
DEFAULT_OUT = "motionmask-out"

Preset = Annotated[
    str | None,
    Option(
        metavar="NAME", help="default, fast, best, hu2018 or zhang2016.", rich_help_panel=PIPELINE
    ),
]
Config = Annotated[
    str | None,
    Option(
        metavar="FILE", help="Settings in TOML, as `config` prints them.", rich_help_panel=PIPELINE
    ),
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change one setting.", rich_help_panel=PIPELINE),
]
Stages = Annotated[
    list[str] | None,
    Option(
        "--stage",
        metavar="MODULE:NAME",
        help="Add a stage of your own, or replace the one of its name.",
        rich_help_panel=PIPELINE,
    ),
]
Flow = Annotated[
    str | None,
    Option(
        metavar="DIR",
        help="Your own flow, as DIR/NAME/forward/FRAME.flo and DIR/NAME/backward/FRAME.flo.",
        rich_help_panel=PIPELINE,
    ),
]
StoreLocation = Annotated[
    str | None,
    Option(
        "--store",
        metavar="PATH_OR_URL",
        help="Where results are kept. By default MOTIONMASK_STORE, else your cache folder.",
        rich_help_panel=PIPELINE,
    ),
]
StoreLimit = Annotated[
    str | None,
    Option(
        metavar="SIZE",
        help="Keep the store within this: 500MB, 20GB or none. By default 20GB for the one in "
        "your cache folder, and none for any other.",
        rich_help_panel=PIPELINE,
    ),
]
Workers = Annotated[
    int | None,
    Option(
        min=1,
        metavar="N",
        help="Worker processes. By default one a core.",
        rich_help_panel=PIPELINE,
    ),
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on this Dask cluster.", rich_help_panel=PIPELINE),
]

Inputs = Annotated[
    list[str],
    Argument(
        help="Video files, folders of frames, trees of those, s3:// URLs, or a .txt list of them.",
        show_default=False,
    ),
]
Out = Annotated[str, Option("--out", "-o", metavar="DIR", help="The output folder.")]
Json = Annotated[bool, Option("--json", help="Print the outcome as one JSON object.")]
Frames = Annotated[
    str | None, Option(metavar="A:B", help="Take frames A to B-1 only, counted from 0.")
]
Masks = Annotated[
    list[str] | None,
    Option(
        "--mask",
        metavar="INDEX=FILE",
        help="The true mask of a frame. It picks what its shot shows.",
        rich_help_panel=CORRECTIONS,
    ),
]
Points = Annotated[
    list[str] | None,
    Option(
        "--point",
        metavar="FRAME:X,Y",
        help="Pick the object at this source pixel. Its shot then shows only what is picked.",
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
        help="Remove the object at this pixel or, where something is picked, that part.",
        rich_help_panel=CORRECTIONS,
    ),
]
Corrections = Annotated[
    str | None,
    Option(
        metavar="FILE",
        help="Points, boxes, masks, strokes and id edits, as `review` saves them.",
        rich_help_panel=CORRECTIONS,
    ),
]
Ignore = Annotated[
    list[str] | None,
    Option(
        metavar="REGION",
        help="Leave this out of the analysis and the masks: X,Y,W,H in source pixels, "
        "X,Y,X,Y,X,Y... of a polygon, or a mask picture.",
    ),
]
Roi = Annotated[
    list[str] | None, Option(metavar="REGION", help="Analyse only this, written as for --ignore.")
]
Step = Annotated[int | None, Option(metavar="N", help="Take every Nth frame.")]

Export = Annotated[
    list[str] | None,
    Option(
        metavar="KIND[:FORMAT]",
        help="Also write preview, cutout, matte, composite, objects, colmap, nerfstudio, coco, "
        "yolo, mot, tracks or events. events:mp4 adds clips, and coco:images the pictures.",
        rich_help_panel=EXPORTS,
    ),
]
Keep = Annotated[
    list[str] | None,
    Option(
        metavar="ID|CLASS,…",
        help="Export only these objects. With --preset best, also a class, such as person.",
        rich_help_panel=EXPORTS,
    ),
]
Background = Annotated[
    str | None,
    Option(
        metavar="COLOUR|IMAGE|blur", help="What lies behind a composite.", rich_help_panel=EXPORTS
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
        help="Shrink mattes by this, or grow them if negative.",
        rich_help_panel=EXPORTS,
    ),
]
Feather = Annotated[
    float | None,
    Option(
        metavar="PIXELS",
        help="Soften a matte's edge this far to each side.",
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
        help="Join events no further apart. By default 2.",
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

Dataset = Annotated[str, Argument(help="The top folder of a benchmark.", show_default=False)]
Split = Annotated[str | None, Option(metavar="NAME", help="The split to score, such as val.")]
Sequences = Annotated[str | None, Option(metavar="A,B", help="Score only these sequences.")]
FirstMask = Annotated[
    bool, Option("--first-mask", help="Give the pipeline each sequence's first true mask.")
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
    from ..configs.exports import parse_kept
    from ..configs.load import parse_assignments
    from ..flows.launch import with_workers_device
    from ..tasks.request import Request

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
            raise UsageError(f"--mask {assignment}: write it as INDEX=FILE, such as 0=first.png.")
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
