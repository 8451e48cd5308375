"""The commands' options, from their groups. Nothing heavy is imported, so `--help` is quick."""

import inspect
import re
from collections.abc import Callable, Collection
from dataclasses import fields
from functools import partial, wraps
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from ..configs.options import (
    GROUPS,
    DataSet,
    flag_of,
    names_of,
    options_of,
    parse_kept,
    parse_region,
)
from ..errors import UsageError

if TYPE_CHECKING:
    from ..tasks.runs.request import Request

DEFAULT_OUT = "motionmask-out"

_PANELS = {DataSet: "Data set"}

Flag = partial(Option, metavar="")
"""Typer's help would say `<bool>`, as if it took a value."""

Typed = dict[str, Any]
"""Options by name, as they were typed."""

Inputs = Annotated[
    list[str],
    Argument(
        help="Video files, folders of frames, folders to search for those, s3:// URLs, or a .txt "
        "file that lists inputs.",
        show_default=False,
    ),
]
Port = Annotated[
    int, Option(metavar="N", min=0, max=65535, help="The port on 127.0.0.1, or 0 for any free one.")
]
Json = Annotated[bool, Flag("--json", help="Print the outcome as one JSON object.")]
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


def _parameter(group: type, name: str, default: Any, type_: Any) -> inspect.Parameter:
    option, is_text = options_of(group)[name], name == "fps"
    type_ = list[str] | None if name in _PARSERS else str | None if is_text else type_
    flags = option.flags or [flag_of(name)]
    declared = Option(
        *flags,
        metavar=option.metavar,
        help=option.help,
        rich_help_panel=_PANELS.get(group, group.__name__),
    )
    default = DEFAULT_OUT if name == "out" else default
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=default, annotation=Annotated[type_, declared])


def taking(
    *wanted: type | str, without: Collection[str] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these groups and single options, which it receives as `typed`."""
    names = names_of(*wanted)
    shared = [each for each in _PARAMETERS.values() if each.name in names.difference(without)]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**values: Any) -> None:
            typed = {each.name: values.pop(each.name) for each in shared}
            command(
                typed={e.name: typed[e.name] for e in shared if typed[e.name] != e.default},
                **values,
            )

        own = [
            each for each in inspect.signature(command).parameters.values() if each.name != "typed"
        ]
        run.__dict__["__signature__"] = inspect.Signature([*own, *shared])
        run.__annotations__ = {each.name: each.annotation for each in [*own, *shared]}
        return run

    return decorate


class NamingKinds(TyperCommand):
    """Lists the kinds of export in its help. They are imported only then, as they load NumPy."""

    def format_help(self, *arguments: Any) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        from ..exports.kinds import KINDS, MASKS

        *others, last = (name for name, kind in KINDS.items() if kind is not MASKS)
        option: Any = next(each for each in self.params if each.name == "exports")
        option.help = option.help.format(kinds=f"{', '.join(others)} or {last}")
        super().format_help(*arguments)


def make_request(inputs: list[str], typed: Typed, **others: Any) -> "Request":
    """Turn options, as they were typed, into plain values."""
    from ..flows.devices import with_workers_device
    from ..tasks.runs.request import Request

    values = {
        name: _PARSERS[name](each) if name in _PARSERS else each for name, each in typed.items()
    }
    return with_workers_device(Request.of(inputs, **values | others).resolved())


def _parse_settings(assignments: list[str]) -> dict[str, Any]:
    from ..configs.load import parse_assignments

    return parse_assignments(assignments)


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


def parse_mark(kind: str, text: str) -> list[float]:
    from ..configs.corrections import mark_from

    is_box = kind == "box"
    number = r"\s*(-?\d+\.?\d*)\s*"
    match = re.fullmatch(r"\s*(\d{1,9})\s*:" + ",".join([number] * (4 if is_box else 2)), text)
    if not match:
        form = "FRAME:X,Y,W,H, such as 0:90,40,60,120" if is_box else "FRAME:X,Y, such as 0:120,80"
        raise UsageError(f"--{kind} {text}: write it as {form}.")
    numbers = list(map(float, match.groups()))
    mark_from(kind, numbers, f"--{kind} {text}")  # Its message then quotes the option.
    return numbers


def split_list(*texts: str | None) -> list[str]:
    return [item.strip() for text in texts if text for item in text.split(",") if item.strip()]


def _each(parse: Callable[[str], Any]) -> Callable[[list[str]], list[Any]]:
    return lambda texts: list(map(parse, texts))


_PARSERS: dict[str, Callable[[list[str]], Any]] = {
    **dict.fromkeys(("ignore", "roi"), _each(parse_region)),
    **dict.fromkeys(
        (
            "only",
            "count",
            "always",
            "include",
            "stages",
            "corrections",
            "exports",
            "lines",
            "zones",
        ),
        list,
    ),
    "settings": _parse_settings,
    "masks": parse_mask_files,
    "points": _each(partial(parse_mark, "point")),
    "boxes": _each(partial(parse_mark, "box")),
    "nots": _each(partial(parse_mark, "not")),
    "keep": lambda texts: list(map(parse_kept, split_list(*texts))),
}
"""For the options that may be repeated, from their texts to a request's value."""

_PARAMETERS = {
    each.name: _parameter(group, each.name, each.default, each.type)
    for group in (DataSet, *GROUPS)
    for each in fields(group)
}
StoreLocation = _PARAMETERS["store"].annotation
