"""A user's corrections, and the file that holds them. Frames and pixels are the source's own."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from ..errors import UsageError
from .options import parse_class

VERSION = 1
MOST_CORRECTIONS, MOST_VERTICES, MOST_BYTES = 10_000, 10_000, 50_000_000

Frame = Annotated[int, Field(ge=0, le=10**8)]
Coordinate = Annotated[float, Field(ge=-100_000, le=100_000)]
"""Pixels from the left or the top edge. Pixel 0 reaches from 0 to just below 1."""
Length = Annotated[float, Field(gt=0, le=100_000)]


class _InFrame(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    frame: Frame


class Place(_InFrame):
    x: Coordinate
    y: Coordinate


class Point(Place):
    """Picks the object at this place."""

    kind: Literal["point"] = "point"


class Not(Place):
    """Removes the object at this place or, in a shot where something is picked, that part."""

    kind: Literal["not"] = "not"


class Box(Place):
    """Picks the object that fills this box, of which x and y are the top left corner."""

    kind: Literal["box"] = "box"
    width: Length
    height: Length


class Stroke(_InFrame):
    """Adds or removes all within `radius` of a line through the x and y in `path`."""

    kind: Literal["paint", "erase"]
    path: tuple[tuple[Coordinate, Coordinate], ...] = Field(min_length=1, max_length=MOST_VERTICES)
    radius: float = Field(gt=0, le=5000)


class Mask(_InFrame):
    """A frame's true mask. In a corrections file, its path counts from that file's folder."""

    kind: Literal["mask"] = "mask"
    file: str = Field(min_length=1)


class Merge(Place):
    """Gives the object at this place the id of the one at `into`, throughout the video."""

    kind: Literal["merge"] = "merge"
    into: Place


class Split(Place):
    """Gives the object at this place a new id, from this frame on."""

    kind: Literal["split"] = "split"


class Delete(Place):
    """Takes the id at this place out of all masks."""

    kind: Literal["delete"] = "delete"


class Name(Place):
    """Gives the object at this place a class, throughout the video."""

    kind: Literal["name"] = "name"
    name: Annotated[str, AfterValidator(parse_class)]


Mark = Point | Not | Box | Stroke
"""What is drawn on a frame, and followed through its shot."""
IdEdit = Merge | Split | Delete | Name
Correction = Mark | Mask | IdEdit

_ONE: TypeAdapter[Correction] = TypeAdapter(Annotated[Correction, Field(discriminator="kind")])


def picks(correction: Correction) -> bool:
    """Whether it makes its shot's result what was picked, and nothing else."""
    return isinstance(correction, Point | Box) or (
        isinstance(correction, Mask) and bool(correction.file)
    )


def names_in(corrections: Iterable[Correction]) -> dict[int, str]:
    """The classes that they give, numbered from 1."""
    return dict(enumerate(sorted({each.name for each in corrections if isinstance(each, Name)}), 1))


def parse_correction(
    entry: Mapping[str, Any] | Correction, name: str = "A correction"
) -> Correction:
    """Check one entry, as a file has it. `name` is what the message calls it."""
    try:
        return _ONE.validate_python(entry)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"][1:]))
        reason = first["msg"].replace("Input should", "it should").removeprefix("Value error, ")
        if first["type"].startswith("union_tag"):
            field, reason = (
                "kind",
                "it should be point, box, not, paint, erase, mask, merge, split, delete or name",
            )
        raise UsageError(
            f"{name} is wrong{f' in {field!r:.60}' * bool(field)}: {reason}."
        ) from None


def mark_from(kind: str, numbers: Sequence[float], name: str) -> Correction:
    """A point, a not or a box, from its frame, x, y and any width and height."""
    fields = ("frame", "x", "y", "width", "height")[: 5 if kind == "box" else 3]
    if len(numbers) != len(fields):
        raise UsageError(f"{name} must be ({', '.join(fields)}).")
    return parse_correction({"kind": kind, **dict(zip(fields, numbers, strict=True))}, name)


def as_entry(correction: Correction) -> dict[str, Any]:
    """Plain values, as a file has them."""
    return {"kind": correction.kind, **correction.model_dump(mode="json")}


def label(correction: Correction) -> str:
    """What an output folder records, and a message shows. A frame's masks all have the same."""
    values = correction.model_dump(exclude={"kind", "frame", "file"})
    if isinstance(correction, Stroke):
        key = hashlib.sha256(json.dumps(values).encode()).hexdigest()[:8]
        return f"{correction.kind} {correction.frame} (stroke {key})"
    into = " into {frame}:{x:g},{y:g}".format(**values.pop("into")) if "into" in values else ""
    into += f" {values.pop('name')}" if "name" in values else ""
    numbers = ",".join(f"{each:g}" for each in values.values())
    return f"{correction.kind} {correction.frame}:{numbers}".removesuffix(":") + into


def beside(file: Path, corrections: Iterable[Correction]) -> list[Correction]:
    """With the paths of masks counted from that file's folder."""
    return [
        Mask(frame=each.frame, file=str((file.parent / Path(each.file).expanduser()).absolute()))
        if isinstance(each, Mask)
        else each
        for each in corrections
    ]


def load_corrections(path: Path) -> list[Correction]:
    """A file's corrections in order, with the paths of masks as they are written there."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path}: cannot read this corrections file: {error.strerror}.") from None
    return parse_corrections(content, str(path))


def parse_corrections(content: bytes, path: str) -> list[Correction]:
    """A file's content. `path` is what the messages call it."""
    if len(content) > MOST_BYTES:
        raise UsageError(f"{path}: a corrections file holds at most {MOST_BYTES // 10**6} MB.")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}.") from None
    match document:
        case {"version": int(version)} if version > VERSION:
            raise UsageError(
                f"{path} has version {version}, and this motionmask reads {VERSION}. Upgrade it."
            )
        case {"version": 1, "corrections": list(entries), **others} if not others:
            check_count(len(entries))
            return [
                parse_correction(entry, f"{path}: correction {number}")
                for number, entry in enumerate(entries, 1)
            ]
    raise UsageError(
        f'{path} must hold {{"version": {VERSION}, "corrections": [...]}} and no more.'
    )


def save_corrections(path: Path, corrections: Iterable[Correction]) -> None:
    """One correction a line, which suits git. A kill leaves the old file or the new one."""
    lines = ",".join(f"\n  {json.dumps(as_entry(each))}" for each in corrections)
    draft = path.with_name(f".{path.name}.part")
    draft.write_text(f'{{"version": {VERSION}, "corrections": [{lines}\n]}}\n', "utf-8")
    draft.replace(path)


def check_count(count: int) -> None:
    if count > MOST_CORRECTIONS:
        raise UsageError(f"There are {count} corrections. The limit is {MOST_CORRECTIONS}.")
