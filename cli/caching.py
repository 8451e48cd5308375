"""The `cache` commands."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from datetime import timedelta
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

from rich.filesize import decimal
from typer import Exit, Option, Typer

from ..configs.options import parse_size
from ..errors import UsageError
from . import options as o
from .console import messages, results

if TYPE_CHECKING:
    from ..store.upkeep import Entry

app = Typer(help="List, check or delete the cached results in the store.", no_args_is_help=True)


@app.command("ls")
def list_results(store: o.StoreLocation = None, as_json: o.Json = False) -> None:
    """Show every result with its size, by video, stage and settings."""
    from ..store.store import Store
    from ..store.upkeep import inventory

    opened = Store.open(store, create=False)
    entries = list(inventory(opened))
    _show(entries, as_json=as_json)
    messages.print(f"Store: {opened.location} ({_total(entries)})")


@app.command()
def verify(store: o.StoreLocation = None) -> None:
    """Check every stored result, and name what is damaged. The next run computes that again."""
    from ..store import upkeep
    from ..store.store import Store

    opened = Store.open(store, create=False)
    if not opened.exists():
        raise UsageError(f"There is no store at {opened.location}. Check --store.")
    entries, damaged = list(upkeep.inventory(opened)), 0
    for entry in entries:
        for problem in upkeep.verify(opened, entry):
            results.print(f"{entry.video}: {entry.id}: {problem} is damaged.", soft_wrap=True)
            damaged += 1
    outcome = "Segment those videos again to repair them." if damaged else "None is damaged."
    messages.print(f"Read {len(entries)} results. {outcome}")
    raise Exit(1 if damaged else 0)


@app.command()
def prune(
    older_than: Annotated[
        str | None, Option(metavar="AGE", help="Results unused for this long: 12h, 30d, 4w.")
    ] = None,
    stage: Annotated[
        list[str] | None, Option(metavar="NAME,NAME", help="Results of these stages.")
    ] = None,
    max_size: Annotated[
        str | None,
        Option(metavar="SIZE", help="The least recently used results, until the store fits: 20GB."),
    ] = None,
    dry_run: Annotated[bool, o.Flag("--dry-run", help="Only list what would be deleted.")] = False,
    store: o.StoreLocation = None,
    as_json: o.Json = False,
) -> None:
    """Delete the results that meet every given condition.

    It spares those of running commands, and those without which others would lose frames.
    """
    from ..store import upkeep
    from ..store.keys import stage_of
    from ..store.store import Store
    from ..tasks.stages import STAGES

    if not (older_than or stage or max_size):
        raise UsageError("Say what to delete, with --older-than, --stage or --max-size.")
    stages = o.split_list(*stage or ())
    opened = Store.open(store, create=False)
    stored = (stage_of(each) for video in opened.video_keys() for each in opened.result_ids(video))
    known = dict.fromkeys([*STAGES, "given", *(stored if stages else ())])
    if unknown := set(stages) - known.keys():
        raise UsageError(f"There is no stage {min(unknown)!r}. Choose from {', '.join(known)}.")
    limit = parse_size("--max-size", max_size) if max_size else None
    age = _parse_age(older_than) if older_than else None
    entries = upkeep.choose_for_pruning(opened, older_than=age, stages=stages, max_size=limit)
    if not dry_run:
        entries = list(upkeep.prune(opened, entries))
    _show(entries, as_json=as_json)
    messages.print(f"{'Would free' if dry_run else 'Freed'} {_total(entries)}.")


def _parse_age(text: str) -> timedelta:
    units = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}
    match = re.fullmatch(rf"(\d{{1,6}}(?:\.\d+)?)\s*({'|'.join(units)})", text.strip().lower())
    if not match:
        raise UsageError(f"--older-than {text}: write it like 90min, 12h, 30d or 4w.")
    return timedelta(**{units[match[2]]: float(match[1])})


def _show(entries: Sequence["Entry"], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"results": [asdict(entry) for entry in entries]}, default=str))
        return
    ordered = sorted(entries, key=lambda entry: (entry.video, entry.id))
    for _, group in groupby(ordered, key=lambda entry: entry.video_key):
        of_video = list(group)
        results.print(f"{of_video[0].video}: {_total(of_video)}", style="bold", soft_wrap=True)
        width = max(len(entry.id) for entry in of_video)
        for entry in of_video:
            line = f"  {entry.id:{width}} {decimal(entry.size):>9} {entry.frames:6} frames"
            results.print(f"{line}  {_notable_settings(entry)}".rstrip(), soft_wrap=True)


def _notable_settings(entry: "Entry") -> str:
    """Those that differ from the stage's own defaults."""
    from ..tasks.stages import STAGES

    usual = STAGES[entry.stage].settings().model_dump(mode="json") if entry.stage in STAGES else {}
    return " ".join(f"{k}={v}" for k, v in entry.settings.items() if usual.get(k) != v)


def _total(entries: Sequence["Entry"]) -> str:
    return decimal(sum(entry.size for entry in entries))
