"""One result's Zarr group: its attributes, its arrays' metadata and their chunks.

It knows nothing of which frames are done. What is damaged or missing raises one of `BAD_DATA`.
"""

import json
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from obstore.store import ObjectStore

from .chunks import Layout, decode_chunk, encode_chunk, pad_chunk
from .files import delete_files, read_file, read_metadata, write_if_new
from .keys import stage_of
from .schema import Array

if TYPE_CHECKING:
    import zarr

OPEN_ENDED = 10**8
"""The length of arrays that are begun while their video is still being decoded."""

BAD_DATA = (FileNotFoundError, ValueError, LookupError, TypeError)


class Group:
    def __init__(self, objects: ObjectStore, result_id: str) -> None:
        self._objects, self._stage = objects, stage_of(result_id)
        self._path = f"results/{result_id}"
        self._layouts: dict[str, Layout] = {}

    def describe(self, attributes: Mapping[str, Any]) -> None:
        group = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
        write_if_new(self._objects, f"{self._path}/zarr.json", json.dumps(group, indent=2).encode())

    def description(self) -> dict[str, Any] | None:
        """Its attributes, if they can be read."""
        try:
            return read_metadata(self._objects, self._path)["attributes"]
        except BAD_DATA:
            return None

    def array_names(self) -> list[str]:
        folders = self._objects.list_with_delimiter(self._path)["common_prefixes"]
        return sorted(folder.rpartition("/")[2] for folder in folders)

    def has_array(self, name: str) -> bool:
        """Whether its metadata can be read."""
        return self._metadata(name) is not None

    def array(self, name: str) -> "zarr.Array":
        import zarr.storage

        path = f"{self._path}/{name}"
        location = zarr.storage.StorePath(zarr.storage.ObjectStore(self._objects), path)
        # Zarr warns that other languages may lack the delta codec.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return zarr.Array.from_dict(location, read_metadata(self._objects, path))

    def layout(self, name: str) -> Layout:
        if name not in self._layouts:
            self._layouts[name] = Layout.of(read_metadata(self._objects, f"{self._path}/{name}"))
        return self._layouts[name]

    def read_chunk(self, name: str, index: int) -> np.ndarray:
        layout = self.layout(name)
        content = read_file(self._objects, self._chunk(name, layout.chunk_shape, index))
        return decode_chunk(content, layout)

    def write(
        self,
        frames: range,
        entries: Iterable[Mapping[str, ArrayLike]],
        arrays: Mapping[str, Array],
        length: int | None,
        active: Sequence[range],
        before_new_array: Callable[[str], None],
    ) -> None:
        """Store one entry for each of `frames`, but for the chunks that have no `active` frame."""
        if any(frames.start % schema.frames_per_chunk for schema in arrays.values()):
            raise ValueError(f"{frames} starts within a chunk, which would get two writers")
        pending: dict[str, list[np.ndarray]] = {name: [] for name in arrays}
        metadata: dict[str, dict[str, Any]] = {}
        new_arrays = []
        chunks = {
            step: {frame // step for each in active for frame in each}
            for step in {schema.frames_per_chunk for schema in arrays.values()}
        }
        for frame, entry in zip(frames, entries, strict=True):
            for name, schema in arrays.items():
                if frame // schema.frames_per_chunk not in chunks[schema.frames_per_chunk]:
                    continue
                batch = pending[name]
                batch.append(schema.encode(entry[name]))
                if name not in metadata:
                    if not self._metadata(name):
                        before_new_array(name)
                        new_arrays.append(name)
                    wanted = schema.metadata((length or OPEN_ENDED, *batch[0].shape))
                    metadata[name] = self._begin_array(name, wanted)
                self._check_shape(name, batch[-1].shape, metadata[name]["shape"][1:])
                if frame == frames[-1] or len(batch) == schema.frames_per_chunk:
                    chunk = pad_chunk(batch, schema, metadata[name]["shape"][1:])
                    path = self._chunk(name, chunk.shape, frame // len(chunk))
                    self._objects.put(path, encode_chunk(chunk, metadata[name]))
                    batch.clear()
        for name in new_arrays:  # Another job may have begun it just then.
            self._begin_array(name, metadata[name])

    def drop(self, frames: range, names: Iterable[str]) -> None:
        """Delete these arrays' chunks of a piece."""
        for name in names:
            try:
                shape = self.layout(name).chunk_shape
            except BAD_DATA:
                continue
            chunks = (self._chunk(name, shape, at // shape[0]) for at in frames[:: shape[0]])
            delete_files(self._objects, chunks)

    def size(self) -> int:
        """Bytes stored."""
        return sum(entry["size"] for batch in self._objects.list(self._path) for entry in batch)

    def seal(self, length: int) -> None:
        """Give open-ended arrays their length. Zarr's own `resize` would visit every chunk cut."""
        for name in self.array_names():
            # Bad metadata is dealt with when it is read.
            if (metadata := self._metadata(name)) and metadata["shape"][0] == OPEN_ENDED:
                metadata["shape"][0] = length
                self._write_metadata(name, metadata)

    def _begin_array(self, name: str, metadata: dict[str, Any]) -> dict[str, Any]:
        """Write the metadata, and return it. An array that is begun already keeps its codecs."""
        if stored := self._metadata(name):
            self._check_shape(name, metadata["shape"][1:], stored["shape"][1:])
            metadata = metadata | {"codecs": stored["codecs"]}
        if metadata != stored:
            self._write_metadata(name, metadata)
        return metadata

    def _metadata(self, name: str) -> dict[str, Any] | None:
        with suppress(*BAD_DATA):
            Layout.of(metadata := read_metadata(self._objects, f"{self._path}/{name}"))
            return metadata
        return None

    def _write_metadata(self, name: str, metadata: Mapping[str, Any]) -> None:
        self._objects.put(f"{self._path}/{name}/zarr.json", json.dumps(metadata).encode())

    def _check_shape(self, name: str, shape: Sequence[int], other: Sequence[int]) -> None:
        if tuple(shape) != tuple(other):
            raise ValueError(
                f"{self._stage}.{name} has the shape {tuple(shape)} in one frame and "
                f"{tuple(other)} in another. Pad it, so that all frames have one shape."
            )

    def _chunk(self, name: str, shape: tuple[int, ...], index: int) -> str:
        return f"{self._path}/{name}/c.{index}{'.0' * (len(shape) - 1)}"
