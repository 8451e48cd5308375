"""The options that commands share. This module imports nothing heavy, so `--help` is quick."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..errors import UsageError

if TYPE_CHECKING:
    from ..configs.schema import Settings

PIPELINE = "Pipeline"
EXPORTS = "Exports"
DEFAULT_OUT = "motionmask-out"

Preset = Annotated[
    str | None,
    Option(
        metavar="NAME", help="default, fast, best, hu2018 or zhang2016.", rich_help_panel=PIPELINE
    ),
]
Config = Annotated[
    Path | None,
    Option(
        metavar="FILE", help="Settings in TOML, as `config` prints them.", rich_help_panel=PIPELINE
    ),
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change one setting.", rich_help_panel=PIPELINE),
]
Flow = Annotated[
    Path | None,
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
    Option("--mask", metavar="INDEX=FILE", help="The true mask of a frame. It steers its shot."),
]
Ignore = Annotated[
    list[str] | None,
    Option(metavar="X,Y,W,H", help="A rectangle that is never foreground, in source pixels."),
]

Export = Annotated[
    list[str] | None,
    Option(
        metavar="KIND[:FORMAT]",
        help="Also write preview, cutout, matte, composite, objects, colmap, nerfstudio, coco "
        "or tracks.",
        rich_help_panel=EXPORTS,
    ),
]
Keep = Annotated[
    list[str] | None,
    Option(metavar="ID,ID", help="Export only these objects.", rich_help_panel=EXPORTS),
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

Dataset = Annotated[Path, Argument(help="The top folder of a benchmark.", show_default=False)]
Split = Annotated[str | None, Option(metavar="NAME", help="The split to score, such as val.")]
Sequences = Annotated[str | None, Option(metavar="A,B", help="Score only these sequences.")]
FirstMask = Annotated[
    bool, Option("--first-mask", help="Give the pipeline each sequence's first true mask.")
]


def parse_settings(
    preset: str | None,
    config: Path | None = None,
    assignments: list[str] | None = None,
    ignore: list[str] | None = None,
) -> "Settings":
    from ..configs.load import load_settings, parse_assignments

    overrides = parse_assignments(assignments or ())
    if ignore:
        overrides["masks.ignore"] = [parse_numbers("--ignore", text) for text in ignore]
    return load_settings(preset, config, overrides)


def parse_folder(text: str) -> Path:
    if "://" in text:
        raise UsageError("Only `segment` writes to URLs. Give -o a folder.")
    return Path(text).expanduser()


def parse_frames(text: str | None) -> tuple[int, int | None]:
    match = re.fullmatch(r"\s*(\d*)\s*:\s*(\d*)\s*", text or ":")
    if not match:
        raise UsageError(f"--frames {text}: write it as A:B, A: or :B, such as 0:100.")
    start, stop = int(match[1] or 0), int(match[2]) if match[2] else None
    if stop is not None and stop <= start:
        raise UsageError(f"--frames {text} is empty. A:B takes frames A to B-1.")
    return start, stop


def parse_mask_files(assignments: list[str] | None) -> dict[int, Path]:
    files: dict[int, Path] = {}
    for assignment in assignments or ():
        match = re.fullmatch(r"\s*(\d+)\s*=(.+)", assignment)
        if not match:
            raise UsageError(f"--mask {assignment}: write it as INDEX=FILE, such as 0=first.png.")
        if int(match[1]) in files:
            raise UsageError(f"--mask is given twice for frame {int(match[1])}.")
        files[int(match[1])] = Path(match[2]).expanduser()
    return files


def split_list(*texts: str | None) -> list[str]:
    return [item.strip() for text in texts if text for item in text.split(",") if item.strip()]


def parse_numbers(option: str, *texts: str) -> list[int]:
    try:
        return [int(item) for item in split_list(*texts)]
    except ValueError:
        raise UsageError(f"{option} {' '.join(texts)}: give whole numbers, with commas.") from None
