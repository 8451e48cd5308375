"""One stage's output for one video: a Zarr group, and markers for the frames that are done."""

import json
import re
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from obstore.store import LocalStore, ObjectStore

from ..errors import MotionmaskError, StorageError
from .chunks import Layout, decode_chunk, encode_chunk, pad_chunk
from .keys import stage_of
from .schema import Array

if TYPE_CHECKING:
    import zarr
    from obstore import ObjectMeta

Listing = Sequence["ObjectMeta"]

OPEN_ENDED = 10**8
"""The length of arrays that are begun while their video is still being decoded."""

BAD_METADATA = (FileNotFoundError, ValueError, LookupError, TypeError)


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
        self._path = f"results/{result_id}"
        self._markers = f"done/{result_id}"
        self._loans = f"{self._markers}/borrowed"
        self._layouts: dict[str, Layout] = {}
        self._begun: set[str] = set()
        self._idle_chunks: dict[int, np.ndarray] = {}

    def done(self) -> list[range]:
        """The pieces that are stored whole, in order. They may overlap."""
        listing = self._objects.list_with_delimiter(self._markers)
        lent = self._lent_pieces() if listing["common_prefixes"] else []
        pieces = [*_pieces_in(listing["objects"]), *(piece for piece, _ in lent)]
        return sorted(pieces, key=lambda piece: (piece.start, piece.stop))

    def own_pieces(self) -> list[range]:
        """Those that it has not borrowed."""
        return _pieces_in(self._list(self._markers))

    def borrow(
        self, lender: "Result", stretches: Iterable[range], arrays: Mapping[str, Array], length: int
    ) -> None:
        """Read these frames from another result of the video, for as long as that has them."""
        for name, schema in arrays.items():
            self._begin_array(name, schema.metadata((length, *lender.layout(name).chunk_shape[1:])))
        for frames in stretches:
            self._objects.put(
                f"{self._loans}/{frames.start}-{frames.stop}.{lender.id.partition('/')[2]}", b""
            )

    def needs(self) -> list[str]:
        """The ids of the results that say which frames it skips, or that hold its other shots."""
        video, stage = self.id.partition("/")[0], stage_of(self.id)
        lenders = _matches(rf"\d+-\d+\.({stage}-\w+)", self._list(self._loans))
        idle = [self._idle.id] if self._idle else []
        return [*idle, *sorted({f"{video}/{name}" for (name,) in lenders})]

    def _lent_pieces(self) -> list[tuple[range, "Result"]]:
        lenders: dict[str, tuple[Result, list[range]]] = {}
        lent = []
        for start, stop, name in _matches(r"(\d+)-(\d+)\.(\w+-\w+)", self._list(self._loans)):
            if name not in lenders:
                lender = Result(self._objects, f"{self.id.partition('/')[0]}/{name}")
                lenders[name] = lender, lender.own_pieces()
            lender, pieces = lenders[name]
            for piece in pieces:
                if frames := range(max(piece.start, int(start)), min(piece.stop, int(stop))):
                    lent.append((frames, lender))
        return lent

    @cached_property
    def _lenders(self) -> dict[int, "Result"]:
        """By borrowed frame."""
        return {frame: lender for frames, lender in self._lent_pieces() for frame in frames}

    def has(self, frames: range) -> bool:
        try:
            self._objects.head(self._marker(frames))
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
        found = _matches(r"length-(\d+)", self._list(self._markers))
        return next((int(length) for (length,) in found), None)

    def mark_length(self, length: int) -> None:
        self._objects.put(f"{self._markers}/length-{length}", b"")

    def mark_used(self) -> None:
        """Note the time, by which `cache prune` goes."""
        self._objects.put(f"{self._markers}/used", b"")

    def unmark(self, damage: CorruptChunk) -> None:
        """Delete the markers of what is damaged, so that it counts as missing."""
        bad = None if damage.frames is None else set(damage.frames)
        pieces = [piece for piece in self.own_pieces() if bad is None or not bad.isdisjoint(piece)]
        if not pieces and self.description() is None:  # Only that says which frames are skipped.
            pieces = self.own_pieces()[:1]
        if bad is None:  # Its metadata is written anew when it borrows or computes.
            self._delete(entry["path"] for entry in self._objects.list(self._loans).collect())
        length = [f"{self._markers}/length-{self.length()}"] if bad is None else []
        self._delete([*length, *map(self._marker, pieces)])

    def describe(self, attributes: Mapping[str, Any]) -> None:
        """Write the group, with attributes that say what made it."""
        group = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
        self._put_if_new(f"{self._path}/zarr.json", json.dumps(group, indent=2).encode())

    def description(self) -> dict[str, Any] | None:
        """The group's attributes, if they can be read."""
        try:
            return self._metadata(self._path)["attributes"]
        except (FileNotFoundError, ValueError, KeyError):
            return None

    def attributes(self) -> dict[str, Any]:
        if (attributes := self.description()) is None:
            raise CorruptChunk(self.id, "the description")
        return attributes

    def array_names(self) -> list[str]:
        folders = self._objects.list_with_delimiter(self._path)["common_prefixes"]
        return sorted(folder.rpartition("/")[2] for folder in folders)

    def array(self, name: str) -> "zarr.Array":
        """As Zarr opens it, for its shape, type and attributes. Values come from `read`."""
        import zarr.storage

        path = f"{self._path}/{name}"
        location = zarr.storage.StorePath(zarr.storage.ObjectStore(self._objects), path)
        try:
            # Zarr warns that other languages may lack the delta codec.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                return zarr.Array.from_dict(location, self._metadata(path))
        except BAD_METADATA:
            raise self._unreadable(name) from None

    def layout(self, name: str) -> Layout:
        if name not in self._layouts:
            try:
                self._layouts[name] = Layout.of(self._metadata(f"{self._path}/{name}"))
            except BAD_METADATA:
                raise self._unreadable(name) from None
        return self._layouts[name]

    def read(self, name: str, frames: Sequence[int] | np.ndarray) -> np.ndarray:
        """Frames of an array along the first axis, with scaled integers as float32.

        Chunks are fetched one by one, since Zarr would read a missing one as the fill value.
        Idle frames that the stage skips have no chunk, and are zeros.
        """
        layout = self.layout(name)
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
                content = self._get(self._chunk(name, shape, index))
                chunk = decode_chunk(content, layout)
            except (FileNotFoundError, ValueError):
                target[:] = 0
                for place, frame in enumerate(wanted):
                    if self.skips(frame):
                        continue
                    if lender := self._lenders.get(frame):
                        target[place] = lender.read(name, [frame])[0]
                    else:
                        bad.append(frame)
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
    ) -> float:
        """Store one entry for each of `frames`, and then mark them done. Safe to repeat.

        If only some frames are `active`, the chunks that have none of those are left out.
        Returns the CPU seconds that making and storing the entries took. The marker keeps them.
        """
        if any(frames.start % schema.frames_per_chunk for schema in arrays.values()):
            raise ValueError(f"{frames} starts within a chunk, which would get two writers")
        started = time.process_time()
        pending: dict[str, list[np.ndarray]] = {name: [] for name in arrays}
        metadata: dict[str, dict[str, Any]] = {}
        chunks = {
            step: {frame // step for each in active or [frames] for frame in each}
            for step in {schema.frames_per_chunk for schema in arrays.values()}
        }
        for frame, entry in zip(frames, entries, strict=True):
            for name, schema in arrays.items():
                if frame // schema.frames_per_chunk not in chunks[schema.frames_per_chunk]:
                    continue
                batch = pending[name]
                batch.append(schema.encode(entry[name]))
                if name not in metadata:
                    wanted = schema.metadata((length or OPEN_ENDED, *batch[0].shape))
                    metadata[name] = self._begin_array(name, wanted)
                self._check_shape(name, batch[-1].shape, metadata[name]["shape"][1:])
                if frame == frames[-1] or len(batch) == schema.frames_per_chunk:
                    chunk = pad_chunk(batch, schema, metadata[name]["shape"][1:])
                    path = self._chunk(name, chunk.shape, frame // len(chunk))
                    self._objects.put(path, encode_chunk(chunk, metadata[name]))
                    batch.clear()
        for name in metadata.keys() & self._begun:  # Another job may have begun it just then.
            self._begin_array(name, metadata[name])
        seconds = time.process_time() - started
        self._objects.put(self._marker(frames), f"{seconds:.3f}".encode())
        return seconds

    def drop(self, frames: range) -> None:
        """Delete one piece, its marker first."""
        chunks = [self._marker(frames)]
        for name in self.array_names():
            shape = self.layout(name).chunk_shape
            chunks += [self._chunk(name, shape, frame // shape[0]) for frame in frames[:: shape[0]]]
        self._delete(chunks)

    def seconds(self) -> float:
        """The CPU time that the finished pieces took."""
        markers = (self._get(self._marker(piece)) for piece in self.own_pieces())
        return sum(float(marker or 0) for marker in markers)

    def size(self) -> int:
        """Bytes stored."""
        return sum(entry["size"] for batch in self._objects.list(self._path) for entry in batch)

    def seal(self, length: int) -> None:
        """Give open-ended arrays their length. Zarr's own `resize` would visit every chunk cut."""
        for name in self.array_names():
            path = f"{self._path}/{name}"
            # Bad metadata is dealt with when it is read.
            with suppress(FileNotFoundError, ValueError):
                metadata = self._metadata(path)
                if metadata["shape"][0] == OPEN_ENDED:
                    metadata["shape"][0] = length
                    self._objects.put(f"{path}/zarr.json", json.dumps(metadata).encode())

    def make_scale_real(self, name: str) -> None:
        """Format 1 could hold a whole-numbered scale, with which xarray cannot read an array."""
        with suppress(*BAD_METADATA):
            metadata = self._metadata(path := f"{self._path}/{name}")
            metadata["attributes"]["scale_factor"] *= 1.0
            self._put_if_new(f"{path}/zarr.json", json.dumps(metadata).encode())

    def _get(self, path: str) -> bytes:
        """A small local file is read several times as fast without the storage library."""
        if not isinstance(self._objects, LocalStore):
            return bytes(self._objects.get(path).bytes())
        try:
            return Path(f"{self._objects.prefix}/{path}").read_bytes()
        except (FileNotFoundError, IsADirectoryError):
            raise FileNotFoundError(path) from None
        except OSError as error:
            raise StorageError(f"{error.filename} cannot be read: {error.strerror}.") from None

    def _delete(self, paths: Iterable[str]) -> None:
        for path in paths:
            with suppress(FileNotFoundError):
                self._objects.delete(path)

    def _begin_array(self, name: str, metadata: dict[str, Any]) -> dict[str, Any]:
        """Write the metadata, and return it. An array that is begun already keeps its codecs."""
        stored = self._array_metadata(name)
        # Looked at again, since another job may have written both since.
        if (
            not stored
            and (done := self.done_frames())
            and not (stored := self._array_metadata(name))
        ):
            self.unmark(CorruptChunk(self.id, name, done))  # Nothing says how they were packed.
        if stored:
            self._check_shape(name, metadata["shape"][1:], stored["shape"][1:])
            metadata = metadata | {"codecs": stored["codecs"]}
        else:
            self._begun.add(name)
        if metadata != stored:
            self._objects.put(f"{self._path}/{name}/zarr.json", json.dumps(metadata).encode())
        return metadata

    def _array_metadata(self, name: str) -> dict[str, Any] | None:
        try:
            Layout.of(metadata := self._metadata(f"{self._path}/{name}"))
        except BAD_METADATA:
            return None
        return metadata

    def _check_shape(self, name: str, shape: Sequence[int], other: Sequence[int]) -> None:
        if tuple(shape) != tuple(other):
            raise ValueError(
                f"{stage_of(self.id)}.{name} has the shape {tuple(shape)} in one frame and "
                f"{tuple(other)} in another. Pad it, so that all frames have one shape."
            )

    def _put_if_new(self, path: str, content: bytes) -> None:
        """Every job writes the same metadata, and reading is much cheaper than replacing."""
        with suppress(FileNotFoundError):
            if self._get(path) == content:
                return
        self._objects.put(path, content)

    def _chunk(self, name: str, shape: tuple[int, ...], index: int) -> str:
        return f"{self._path}/{name}/c.{index}{'.0' * (len(shape) - 1)}"

    def _metadata(self, path: str) -> dict[str, Any]:
        return json.loads(self._get(f"{path}/zarr.json"))

    def _marker(self, frames: range) -> str:
        return f"{self._markers}/{frames.start:08d}-{frames.stop:08d}"

    def _list(self, folder: str) -> Listing:
        return self._objects.list_with_delimiter(folder)["objects"]

    def _unreadable(self, name: str) -> Exception:
        """Why an array has no usable metadata: a wrong name is a bug, and no damage."""
        described = self.description()
        if described and name not in described["arrays"]:
            return LookupError(
                f"The stage {described['stage']} has no array {name!r}. "
                f"It has {', '.join(described['arrays'])}."
            )
        return CorruptChunk(self.id, f"the metadata of {name}")


def _pieces_in(markers: Listing) -> list[range]:
    return [range(int(start), int(stop)) for start, stop in _matches(r"(\d+)-(\d+)", markers)]


def _matches(pattern: str, markers: Listing) -> list[tuple[str, ...]]:
    matches = (re.fullmatch(pattern, entry["path"].rpartition("/")[2]) for entry in markers)
    return sorted(match.groups() for match in matches if match)
