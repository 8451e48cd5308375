"""A run's options, in the groups that the command, Python, the flow and the review page share.

Input, Method and Corrections enter the keys of results, Output only the exports, and Runtime
neither. This module imports nothing heavy, so that `--help` is quick.
"""

# ruff: noqa: RUF009 (`_option` returns a field.)

import re
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..errors import UsageError

MAX_OBJECT_ID = 2**32 - 2
_LONGEST_CLASS = 80
_DAY = 86_400


class Option(NamedTuple):
    metavar: str
    help: str
    flags: tuple[str, ...] = ()
    """On the command line, if that is not its name."""
    limits: tuple[float, float] | None = None
    label: str = ""
    """On the review page."""


def _option(metavar: str, help: str, *flags: str, default: Any = None, **others: Any) -> Any:
    return field(default=default, metadata={"option": Option(metavar, help, flags, **others)})


def options_of(group: type) -> dict[str, Option]:
    return {each.name: each.metadata["option"] for each in fields(group) if each.metadata}


def names_of(*wanted: type | str) -> set[str]:
    """Those of these groups and single options."""
    return {n for each in wanted for n in ([each] if isinstance(each, str) else options_of(each))}


def flag_of(name: str) -> str:
    declared = (options_of(group).get(name) for group in GROUPS)
    return next(
        (each.flags[0] for each in declared if each and each.flags), f"--{name.replace('_', '-')}"
    )


@dataclass(frozen=True, kw_only=True)
class Input:
    only: list[str] | None = _option(
        "NAME", "Of the videos in the inputs, take only this one. Repeat for more."
    )
    join: bool = _option(
        "", "Take the videos of each folder as one recording, in natural order.", default=False
    )
    frames: str | None = _option("A:B", "Take frames A to B-1 only, counted from 0.")
    step: int | None = _option("N", "Take every Nth frame.")
    fps: float | str | None = _option(
        "RATE",
        "The input's frames a second, such as 30 or 30000/1001. It replaces a video's own times. "
        "By default, a folder of frames plays at 24.",
    )
    stream: int | None = _option(
        "N", "Take the Nth video of a file that holds several: tracks, or the series of a TIFF."
    )
    ignore: list[list[int] | str] | None = _option(
        "REGION",
        "Leave a region out of the analysis and the masks: a rectangle X,Y,W,H in the video's "
        "pixels, a polygon X,Y,X,Y,X,Y..., or a mask image.",
    )
    roi: list[list[int] | str] | None = _option(
        "REGION", "Analyse only this region, given as for --ignore."
    )
    empty_scene: str | None = _option(
        "FILE",
        "A picture of a fixed camera's scene without its objects. Then those are found however "
        "long they rest.",
    )
    flow: str | None = _option(
        "DIR", "Your own optical flow: DIR/NAME/forward/FRAME.flo and DIR/NAME/backward/FRAME.flo."
    )


@dataclass(frozen=True, kw_only=True)
class Method:
    preset: str | None = _option(
        "NAME",
        "The method: default; fast, on smaller frames; semantic and best, with pretrained models; "
        "or the papers' hu2018 and zhang2016.",
    )
    config: str | None = _option("FILE", "A TOML file of settings, as `motionmask config` prints.")
    settings: dict[str, Any] | None = _option(
        "KEY=VALUE", "Change one setting. `motionmask config` lists them.", "--set"
    )
    count: list[str] | None = _option(
        "N|ZONE=N",
        "The arena holds N animals, so give exactly N ids. For several arenas, name each with "
        "--zone, and repeat this.",
    )
    always: list[str] | None = _option(
        "CLASS", "With --preset best, mask this class whether it moves or not. Repeat for more."
    )
    stages: list[str] | None = _option(
        "MODULE:NAME",
        "Use a stage of your own. It replaces any built-in stage of the same name.",
        "--stage",
    )


@dataclass(frozen=True, kw_only=True)
class Corrections:
    masks: dict[int, str] | None = _option(
        "FRAME=FILE", "Pick what this mask image shows. Its own frame comes out as given.", "--mask"
    )
    points: list[list[float]] | None = _option(
        "FRAME:X,Y",
        "Pick the object at this pixel. In a shot with any pick, only the picked objects are "
        "masked.",
        "--point",
    )
    boxes: list[list[float]] | None = _option(
        "FRAME:X,Y,W,H", "Pick the object that fills this box.", "--box"
    )
    nots: list[list[float]] | None = _option(
        "FRAME:X,Y",
        "Remove the object at this pixel. Of a picked object, remove only that part.",
        "--not",
    )
    corrections: list[str | dict[str, Any]] | None = _option(
        "FILE", "A file of corrections, as `motionmask review` saves it. Repeat for more."
    )
    """In order. Each is the path of a corrections file, or one entry as such a file has it."""


@dataclass(frozen=True, kw_only=True)
class Amounts:
    """The numbers that kinds of export take. Each kind names its own."""

    margin: int | None = _option(
        "PIXELS",
        "Grow colmap and nerfstudio masks by this, by default 1% of the diagonal, and what blur "
        "hides or removed and background fill, by default 1.5%.",
        limits=(0, 1000),
        label="Margin, pixels",
    )
    choke: float = _option(
        "PIXELS",
        "Move the edge of a cutout, matte or composite inwards, or outwards if negative.",
        default=0.0,
        limits=(-100, 100),
        label="Choke, pixels",
    )
    feather: float = _option(
        "PIXELS",
        "Blur that edge this far to each side.",
        default=0.0,
        limits=(0, 100),
        label="Feather, pixels",
    )
    min_event: float = _option(
        "SECONDS",
        "Leave out shorter events.",
        default=0.2,
        limits=(0, _DAY),
        label="Shortest event, s",
    )
    event_gap: float = _option(
        "SECONDS",
        "Join events that are at most this far apart.",
        default=2.0,
        limits=(0, _DAY),
        label="Join gaps up to, s",
    )
    event_padding: float = _option(
        "SECONDS",
        "Add this before and after each event.",
        default=0.0,
        limits=(0, _DAY),
        label="Padding, s",
    )
    rest_speed: float | None = _option(
        "SPEED",
        "In bouts, a slower object rests. In pixels a second, or in the unit of --scale. By "
        "default a quarter of its own length a second.",
        limits=(0, 10**9),
        label="Rest below speed",
    )
    min_bout: float = _option(
        "SECONDS",
        "A shorter rest or move is part of the bout before it.",
        default=1.0,
        limits=(0, _DAY),
        label="Shortest bout, s",
    )
    bin: float | None = _option(
        "SECONDS",
        "Also write bins: each object's path, rest and time in zones, by intervals this long.",
        limits=(0.1, 366 * _DAY),
        label="Interval, s",
    )


@dataclass(frozen=True, kw_only=True)
class Output(Amounts):
    out: str | None = _option("DIR", "The output folder.", "--out", "-o")
    exports: list[str] | None = _option(
        "KIND[:FORMAT]",
        "Also write {kinds}. Repeat for more. With a format: cutout:webm, masks:zarr, or "
        "events:mp4 for a clip of each event.",
        "--export",
    )
    keep: list[int | str] | None = _option(
        "ID|CLASS,…",
        "Export only these objects, by the ids that the preview shows. Also by class, such as "
        "person, with --preset best or once they are named.",
    )
    class_name: str | None = _option(
        "NAME", "Give every object this class, such as dog.", "--class"
    )
    background: str | None = _option(
        "COLOUR|IMAGE|blur", "The background for --export composite. By default green."
    )
    lines: list[str] | None = _option(
        "NAME=X1,Y1,X2,Y2", "A line for --export crossings. The preview draws it.", "--line"
    )
    zones: list[str] | None = _option(
        "NAME=REGION", "A zone for --export zones, given as for --ignore.", "--zone"
    )
    scale: str | None = _option(
        "X1,Y1,X2,Y2=LENGTH",
        "The true length between two points, such as 20,300,620,300=50cm. Tracks, bouts and bins "
        "then have that unit too.",
    )
    start: str | None = _option(
        "DATE_AND_TIME",
        "The clock at the first frame, such as 2026-05-04T09:30. Tables then have it too.",
    )
    include: list[str] | None = _option("STAGE,…", "The stages for --export stages.")
    replace: bool = _option(
        "",
        "Replace earlier exports even if they have more frames, other footage or corrections "
        "that this run lacks.",
        default=False,
    )


@dataclass(frozen=True, kw_only=True)
class Runtime:
    store: str | None = _option(
        "PATH_OR_URL",
        "Where every stage's results are cached. By default $MOTIONMASK_STORE, or else in your "
        "cache folder.",
    )
    store_limit: str | None = _option(
        "SIZE",
        "The store's largest size, such as 500MB or none. By default 20GB for the store in your "
        "cache folder, and none for any other.",
    )
    drop_intermediates: bool = _option(
        "",
        "Save space in the store: keep the masks, but not the frames, flow and other steps "
        "towards them.",
        default=False,
    )
    workers: int | None = _option("N", "Worker processes. By default one per core.")
    scheduler: str | None = _option("ADDRESS", "Run on the Dask cluster with this scheduler.")


GROUPS = Input, Method, Corrections, Output, Runtime


@dataclass(frozen=True, kw_only=True)
class DataSet:
    """The further options of `dataset`."""

    format: Literal["yolo", "coco"] = _option("yolo|coco", "The labels' format.", default="yolo")
    val: float = _option(
        "SHARE", "The share of the videos to validate on.", default=0.2, limits=(0, 0.99)
    )
    seed: int = _option("N", "Another seed gives another split.", default=0, limits=(0, 2**32))
    min_quality: float = _option(
        "0…1", "Leave out the frames of a lower quality.", default=0.0, limits=(0, 1)
    )
    every: int = _option(
        "N", "Take every Nth frame. Unlike --step, all are analysed.", default=1, limits=(1, 10**8)
    )
    max_empty: float = _option(
        "SHARE", "The largest share of frames without objects.", default=0.1, limits=(0, 1)
    )
    duplicates: bool = _option("", "Also take frames that nearly repeat the last.", default=False)

    def __post_init__(self) -> None:
        if self.format not in ("yolo", "coco"):
            raise UsageError(f"--format {self.format!r:.60}: give yolo or coco.")
        for name, option in options_of(DataSet).items():
            if not option.limits:
                continue
            value: Any = getattr(self, name)
            (low, high), kind = option.limits, type(getattr(DataSet, name))
            is_whole = kind is int
            if not (
                isinstance(value, Integral if is_whole else Real) and low <= float(value) <= high
            ):
                number = "a whole number" if is_whole else "a number"
                raise UsageError(f"{flag_of(name)} {value}: give {number} from {low} to {high}.")
            object.__setattr__(self, name, kind(value))  # NumPy's numbers cannot be recorded.


DATA_SET_TAKES = Input, Method, Runtime, "keep", "class_name", "zones", "replace"
"""Of the options of `segment`. Its corrections are those that are saved."""


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Amounts):
    """`Output`, as the exports read it. `parse_exports` checks and builds it."""

    kinds: tuple[str, ...] = ("masks",)
    """Each is KIND or KIND:FORMAT."""
    keep: tuple[int | str, ...] = ()
    """The objects to export: by id, and by the `plain_name` of a class. Empty is all of them."""
    class_name: str | None = None
    background: tuple[int, int, int] | Path | None = (0, 177, 64)
    """Behind the composite: an RGB colour, an image file, or None for the scene, blurred."""
    include: tuple[str, ...] = ()
    start: str | None = None
    """In ISO format, with no time zone."""
    lines: tuple[Any, ...] = ()
    zones: tuple[Any, ...] = ()
    scale: Any = None
    """These three are those of `measures.places`."""


def parse_region(text: str) -> list[int] | str:
    """Numbers, with commas, spaces or semicolons between them. All else is a picture's path."""
    if not re.fullmatch(r"[-\d\s,;.]+", text):
        return text
    try:
        return [int(item) for item in re.split(r"[\s,;]", text) if item]
    except ValueError:
        raise UsageError(f"The region {text}: give whole numbers, with commas.") from None


def parse_kept(item: object) -> int | str:
    """An object's id, or the `plain_name` of a class."""
    if isinstance(item, Integral):
        return int(item)
    if not isinstance(item, str) or not plain_name(item):
        raise UsageError(f"--keep {item!r:.60}: give an object's id, or the name of a class.")
    return int(item) if re.fullmatch(r"\s*[-+]?\d{1,100}\s*", item) else plain_name(item)


def parse_class(name: str) -> str:
    """A class's name as the user gave it, in one line. Raises ValueError with the reason."""
    text = " ".join(name.split())
    if not (text.isprintable() and len(text) <= _LONGEST_CLASS and plain_name(text)):
        raise ValueError(f"give a name of 1 to {_LONGEST_CLASS} printable characters")
    if re.search(r"^[-+]?\d+$|[,|]", text):
        raise ValueError("a number would pass for an id, and , and | part classes in lists")
    return text


def plain_name(name: str) -> str:
    """A class's name as `--keep` compares it, so that traffic_light is "Traffic light"."""
    return " ".join(re.sub("[_,]", " ", name).casefold().split())


def parse_size(option: str, text: str) -> int:
    """Bytes. A bare number is refused: a forgotten "GB" would empty the store."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?)b?|b)|0", text.strip().lower())
    if not match:
        raise UsageError(f"{option} {text}: write it like 500MB or 20GB.")
    power = "kmgt".index(match[2]) + 1 if match[2] else 0
    return int(float(match[1] or 0) * (1024 if match[3] else 1000) ** power)
