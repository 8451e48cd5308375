"""One stage's output for one video: a Zarr group, and markers for the frames that are done."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from numpy.typing import ArrayLike
from obstore.store import ObjectStore

from ..errors import MotionmaskError
from .chunks import Layout
from .files import delete_files, read_file
from .group import BAD_DATA, Group
from .keys import stage_of
from .markers import Markers, State, in_order, index_name, piece_name, within
from .schema import Array

if TYPE_CHECKING:
    import zarr


class CorruptChunk(MotionmaskError):
    """Stored data is bad or gone. After `Result.unmark`, the next plan computes it again."""

    def __init__(self, result_id: str, what: str, frames: Sequence[int] | None = None) -> None:
        super().__init__(result_id, what, frames)
        self.result_id, self.what = result_id, what
        self.frames = frames
        """Those that cannot be read. None stands for the whole result."""

    def __str__(self) -> str:
        return (
            f"Stored result {self.result_id}: {self.what} is damaged or missing. "
            "Run `motionmask cache verify`, and then segment the video again."
        )


class Result:
    def __init__(self, objects: ObjectStore, result_id: str) -> None:
        self.id = result_id
        self._objects = objects
        self.group = Group(objects, result_id)
        self._markers = f"done/{result_id}"
        self._idle_chunks: dict[int, np.ndarray] = {}

    def markers(self) -> Markers:
        listing = self._objects.list(self._markers, chunk_size=1000).collect()
        names = (entry["path"].removeprefix(f"{self._markers}/") for entry in listing)
        return Markers.parse(names, self.id.partition("/")[0])

    def done(self) -> list[range]:
        """The pieces that can be read, here or through the index, in order. They may overlap."""
        markers = self.markers()
        stored = cache(lambda result_id: Result(self._objects, result_id).markers().pieces)
        indexed = (
            part for frames, other in markers.index for part in within(stored(other), frames)
        )
        return in_order([*markers.pieces, *indexed])

    def add_to_index(self, frames: range, result_id: str) -> None:
        """Have these frames read from another result of the video."""
        self._objects.put(f"{self._markers}/{index_name(frames, result_id)}", b"")

    def needs(self) -> list[str]:
        """The ids of the results that say which frames it skips, or that hold its other shots."""
        shots = {other.id for _, other in self._index if stage_of(other.id) == stage_of(self.id)}
        return [*([self._idle.id] if self._idle else []), *sorted(shots)]

    @cached_property
    def _index(self) -> list[tuple[range, "Result"]]:
        listing = self._objects.list_with_delimiter(f"{self._markers}/borrowed")["objects"]
        names = (entry["path"].removeprefix(f"{self._markers}/") for entry in listing)
        result = cache(partial(Result, self._objects))
        index = Markers.parse(names, self.id.partition("/")[0]).index
        return [(frames, result(other)) for frames, other in index]

    def has(self, frames: range, *, temporary: bool = False) -> bool:
        """Whether it stores this piece itself: for good, or else as a temporary one."""
        try:
            self._objects.head(self._marker(frames, "temporary-" if temporary else ""))
        except FileNotFoundError:
            return False
        return True

    def done_frames(self) -> list[int]:
        return sorted({frame for piece in self.done() for frame in piece})

    def skips(self, frame: int) -> bool:
        """Whether the frame is idle, and the stage holds zeros there."""
        if self._idle is None:
            return False
        step = self._idle.layout("idle").chunk_shape[0]
        if (index := frame // step) not in self._idle_chunks:
            self._idle_chunks[index] = self._idle.read(
                "idle", range(index * step, index * step + step)
            )
        return bool(self._idle_chunks[index][frame % step] == 1)

    def skipped_frames(self) -> list[int]:
        if self._idle is None or not (known := self._idle.done_frames()):
            return []
        return np.flatnonzero(self._idle.read("idle", known)).tolist()

    @cached_property
    def _idle(self) -> "Result | None":
        """The result that says which frames this one skips."""
        described = self.description() or {}
        return Result(self._objects, described["skips"]) if "skips" in described else None

    def length(self) -> int | None:
        """The video's number of frames, where `mark_length` has recorded it."""
        return self.markers().length

    def mark_length(self, length: int) -> None:
        self._objects.put(f"{self._markers}/length-{length}", b"")

    def mark_used(self) -> None:
        """Note the time, by which `cache prune` goes."""
        self._objects.put(f"{self._markers}/used", b"")

    def unmark(self, damage: CorruptChunk) -> None:
        """Mark the pieces that hold the damage, here or in the index, so that they are missing."""
        if damage.frames is None:
            delete_files(self._objects, [f"{self._markers}/length-{self.length()}"])
        self._unmark_own(damage.frames)
        for frames, other in self._index:
            if bad := [frame for frame in damage.frames or () if frame in frames]:
                other._unmark_own(bad)

    def _unmark_own(self, frames: Sequence[int] | None) -> None:
        stored, bad = self.markers().pieces, set(frames or ())
        pieces = [piece for piece in stored if frames is None or not bad.isdisjoint(piece)]
        if not pieces and self.description() is None:  # Only that says which frames are skipped.
            pieces = stored[:1]
        for piece in pieces:
            self._objects.put(self._marker(piece, "damaged-"), b"")
            delete_files(self._objects, [self._marker(piece), self._marker(piece, "temporary-")])

    def describe(self, attributes: Mapping[str, Any]) -> None:
        """Write the group, with attributes that say what made it."""
        self.group.describe(attributes)

    def description(self) -> dict[str, Any] | None:
        """The group's attributes, if they can be read."""
        return self.group.description()

    def attributes(self) -> dict[str, Any]:
        if (attributes := self.description()) is None:
            raise CorruptChunk(self.id, "the description")
        return attributes

    def array(self, name: str) -> "zarr.Array":
        """As Zarr opens it, for its shape, type and attributes. Values come from `read`."""
        try:
            return self._holder_of(name).group.array(name)
        except BAD_DATA:
            raise self._unreadable(name) from None

    def layout(self, name: str) -> Layout:
        with suppress(*BAD_DATA):
            return self.group.layout(name)
        return self._holder_of(name)._own_layout(name)

    def _holder_of(self, name: str) -> "Result":
        """A result that has the array's metadata. All of this one's shots may lie in others."""
        if self.group.has_array(name):
            return self
        return next((other for _, other in self._index if other.group.has_array(name)), self)

    def _own_layout(self, name: str) -> Layout:
        try:
            return self.group.layout(name)
        except BAD_DATA:
            raise self._unreadable(name) from None

    def read(self, name: str, frames: Sequence[int] | np.ndarray) -> np.ndarray:
        """Frames of an array along the first axis, with scaled integers as float32.

        Chunks are fetched one by one, since Zarr would read a missing one as the fill value.
        Idle frames that the stage skips have no chunk, and are zeros.
        """
        try:
            return self._read_own(name, frames)
        except CorruptChunk:
            if not self._index:
                raise
        return np.stack([self._read_through_index(name, int(frame)) for frame in frames])

    def _read_through_index(self, name: str, frame: int) -> np.ndarray:
        for result in [*(other for frames, other in self._index if frame in frames), self]:
            with suppress(CorruptChunk):
                return result._read_own(name, [frame])[0]
        if not self.skips(frame):
            raise CorruptChunk(self.id, f"{name} of frame {frame}", [frame])
        layout = self.layout(name)
        return np.zeros(layout.chunk_shape[1:], np.float32 if layout.scale else layout.dtype)

    def _read_own(self, name: str, frames: Sequence[int] | np.ndarray) -> np.ndarray:
        layout = self._own_layout(name)
        shape, step = layout.chunk_shape, layout.chunk_shape[0]
        values = np.empty((len(frames), *shape[1:]), np.float32 if layout.scale else layout.dtype)
        bad = []
        for index, group in groupby(enumerate(frames), key=lambda pair: pair[1] // step):
            places, wanted = zip(*group, strict=True)
            target = values[places[0] : places[-1] + 1]
            if self._idle_chunks and all(map(self.skips, wanted)):
                target[:] = 0
                continue
            try:
                chunk = self.group.read_chunk(name, index)
            except (FileNotFoundError, ValueError):
                target[:] = 0
                bad += [frame for frame in wanted if not self.skips(frame)]
                continue
            stored = chunk if step == 1 else chunk[np.mod(wanted, step)]
            if layout.scale:
                np.multiply(stored, layout.scale, out=target, dtype=np.float32)
            else:
                target[:] = stored
        if bad:
            raise CorruptChunk(self.id, f"{name} of frame {bad[0]}", list(map(int, bad)))
        return values

    def write(
        self,
        frames: range,
        entries: Iterable[Mapping[str, ArrayLike]],
        arrays: Mapping[str, Array],
        length: int | None,
        active: Sequence[range] | None = None,
        *,
        temporary: bool = False,
    ) -> float:
        """Store one entry for each of `frames`, and then mark them done. Safe to repeat.

        If only some frames are `active`, the chunks that have none of those are left out.
        Returns the CPU seconds that making and storing the entries took. The marker keeps them.
        """
        started = time.process_time()
        self.group.write(frames, entries, arrays, length, active or [frames], self._unmark_unpacked)
        seconds = time.process_time() - started
        marker = self._marker(frames, "temporary-" if temporary else "")
        self._objects.put(marker, f"{seconds:.3f}".encode())
        return seconds

    def _unmark_unpacked(self, name: str) -> None:
        """Pieces are lost if no metadata says how their chunks were packed."""
        # In this order, since another job may be writing both.
        if self.markers().pieces and not self.group.has_array(name):
            self._unmark_own(None)

    def drop(self, pieces: Iterable[range]) -> None:
        """Delete some of its own pieces, each one's markers first."""
        names = self.group.array_names()
        for frames in pieces:
            delete_files(self._objects, (self._marker(frames, state) for state in get_args(State)))
            self.group.drop(frames, names)

    def keep(self, frames: range) -> None:
        """Make a temporary piece an ordinary one."""
        self._objects.rename(self._marker(frames, "temporary-"), self._marker(frames))

    def seconds(self) -> float:
        """The CPU time that its own pieces took."""
        markers = self.markers()
        states: dict[range, State] = dict.fromkeys(markers.temporary, "temporary-")
        paths = (self._marker(piece, states.get(piece, "")) for piece in markers.pieces)
        return sum(float(read_file(self._objects, path) or 0) for path in paths)

    def _marker(self, frames: range, state: State = "") -> str:
        return f"{self._markers}/{piece_name(frames, state)}"

    def _unreadable(self, name: str) -> Exception:
        """Why an array has no usable metadata: a wrong name is a bug, and no damage."""
        described = self.description()
        if described and name not in described["arrays"]:
            return LookupError(
                f"The stage {described['stage']} has no array {name!r}. "
                f"It has {', '.join(described['arrays'])}."
            )
        return CorruptChunk(self.id, f"the metadata of {name}")
