"""Listing, checking and deleting stored results."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from . import markers
from .keys import KEY, RESULT_ID, stage_of
from .leases import holders
from .result import CorruptChunk
from .store import Store

# Nothing is deleted unless its whole name is one that we write. "#1" marks a write cut short.
OUR_MARKER = re.compile(rf"({markers.NAME.pattern})(#\d+)?")
OUR_CONTENT = re.compile(r"((\w+/)?zarr\.json|\w+/c(\.\d+)+)(#\d+)?")


@dataclass(frozen=True)
class Entry:
    id: str
    video: str
    """The name under which the video was last decoded."""
    stage: str
    settings: dict[str, Any]
    inputs: tuple[str, ...]
    needs: tuple[str, ...]
    """The results without which it cannot be read whole: its idle frames, and its other shots."""
    frames: int
    size: int
    used: datetime
    """When it, or a result made from it, was last written or asked for."""

    @property
    def video_key(self) -> str:
        return self.id.partition("/")[0]


def inventory(store: Store) -> Iterator[Entry]:
    """Every result, a video at a time. It changes nothing."""
    for video_key in filter(re.compile(KEY).fullmatch, store.video_keys()):
        ids = filter(RESULT_ID.fullmatch, store.result_ids(video_key))
        entries = {entry.id: entry for result_id in ids if (entry := _entry(store, result_id))}
        name = max((entry.video for entry in entries.values()), default="") or video_key
        used = {entry.id: entry.used for entry in entries.values()}
        sources = {
            entry.id: [each for each in (*entry.inputs, *entry.needs) if each in entries]
            for entry in entries.values()
        }
        for entry in entries.values():
            for upstream in _reachable(entry.id, sources):
                used[upstream] = max(used[upstream], entry.used)
        yield from (replace(entry, video=name, used=used[entry.id]) for entry in entries.values())


def verify(store: Store, entry: Entry) -> list[str]:
    """Read all of a result, say what is damaged, and mark that as missing."""
    result, problems = store.result(entry.id), []
    pieces = result.done()
    try:
        names = result.attributes()["arrays"] if pieces else []
        for name in names:
            result.array(name)
    except CorruptChunk as damage:
        result.unmark(damage)
        return [damage.what]
    for piece in pieces:
        try:
            for name in names:
                step = result.layout(name).chunk_shape[0]
                for start in piece[::step]:
                    result.read(name, range(start, min(start + step, piece.stop)))
        except CorruptChunk as damage:
            store.result(damage.result_id).unmark(damage)
            problems.append(damage.what)
    return problems


def choose_for_pruning(
    store: Store,
    *,
    older_than: timedelta | None = None,
    stages: Collection[str] = (),
    max_size: int | None = None,
) -> list[Entry]:
    """The results that meet every condition given, each after those that need it.

    It leaves those that a running command holds, and those that a result which stays needs.
    With `max_size`, only as many as bring the store down to it, the longest unused first.
    """
    entries = sorted(inventory(store), key=lambda entry: (entry.used, -entry.size))
    held = {key for key in {entry.video_key for entry in entries} if holders(store, key)}
    by_id, needed_by = {entry.id: entry for entry in entries}, defaultdict(list)
    for entry in entries:
        for needed in entry.needs:
            needed_by[needed].append(entry.id)

    def may_go(entry: Entry) -> bool:
        old_enough = older_than is None or datetime.now(UTC) - entry.used >= older_than
        return old_enough and (not stages or entry.stage in stages) and entry.video_key not in held

    remaining, chosen = sum(entry.size for entry in entries), {}
    for entry in entries:
        if max_size is not None and remaining <= max_size:
            break
        group = [by_id[each] for each in _reachable(entry.id, needed_by) if each not in chosen]
        if all(map(may_go, group)):
            chosen |= {each.id: each for each in reversed(group)}
            remaining -= sum(each.size for each in group)
    return list(chosen.values())


def prune(store: Store, entries: Iterable[Entry]) -> Iterator[Entry]:
    """Delete these results, but for those whose video a command has taken up meanwhile."""
    emptied = set()
    for entry in entries:
        if not holders(store, entry.video_key):
            remove(store, entry.id, keep_length=True)
            emptied.add(entry.video_key)
            yield entry
    for video_key in emptied:
        left = [e for i in store.result_ids(video_key) if (e := _entry(store, i))]
        if not holders(store, video_key) and all(
            e.stage == "frames" and not e.frames for e in left
        ):
            for entry in left:
                remove(store, entry.id)


def drop_temporary(
    store: Store, video_key: str, intermediates: Collection[str], products: Collection[str]
) -> None:
    """Delete a video's temporary pieces, those of killed runs too, unless they are `products`.

    Those of the `intermediates` that then hold nothing are removed, with any half-written piece.
    """
    for result_id in store.result_ids(video_key):
        result = store.result(result_id)
        found = result.markers()
        if result_id in products:
            for piece in found.temporary:
                result.keep(piece)
        elif found.temporary or result_id in intermediates:
            result.drop(found.temporary)
            if found.pieces == found.temporary and not found.index:
                remove(store, result_id, keep_length=True)


def remove(store: Store, result_id: str, *, keep_length: bool = False) -> None:
    """Delete a result, markers first. Later stages need the frames' length and description."""
    keep_description = keep_length and store.result(result_id).length() is not None
    for area, pattern in (("done", OUR_MARKER), ("results", OUR_CONTENT)):
        folder = f"{area}/{result_id}"
        names = [name for name in _names(store, folder) if pattern.fullmatch(name)]
        if keep_description:
            names = [name for name in names if not name.startswith(("zarr.json", "length-"))]
        if not isinstance(store.location, Path):
            store.objects.delete([f"{folder}/{name}" for name in names])
            continue
        path = store.location / folder
        for name in names:
            (path / name).unlink(missing_ok=True)
        for emptied in [*{(path / name).parent for name in names} - {path}, path, path.parent]:
            with suppress(OSError):  # It still holds something.
                emptied.rmdir()


def _names(store: Store, folder: str) -> list[str]:
    if isinstance(store.location, Path):  # The storage library hides writes that were cut short.
        path = store.location / folder
        return [file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file()]
    listing = store.objects.list(folder).collect()
    return [entry["path"].removeprefix(f"{folder}/") for entry in listing]


def _entry(store: Store, result_id: str) -> Entry | None:
    files = [
        file
        for area, pattern in (("done", OUR_MARKER), ("results", OUR_CONTENT))
        for file in store.objects.list(f"{area}/{result_id}").collect()
        if pattern.fullmatch(file["path"].removeprefix(f"{area}/{result_id}/"))
    ]
    if not files:
        return None
    result = store.result(result_id)
    described = result.description() or {}
    return Entry(
        id=result_id,
        video=described.get("source", {}).get("name", ""),
        stage=stage_of(result_id),
        settings=described.get("settings", {}),
        inputs=tuple(described.get("inputs", {}).values()),
        needs=tuple(result.needs()),
        frames=len(result.done_frames()),
        size=sum(file["size"] for file in files if file["path"].startswith("results/")),
        used=max(file["last_modified"] for file in files),
    )


def _reachable(start: str, edges: Mapping[str, Iterable[str]]) -> list[str]:
    """`start` and all that the edges lead to, the nearest first."""
    found = [start]
    for each in found:
        found += [other for other in dict.fromkeys(edges.get(each, ())) if other not in found]
    return found
