"""From a video's stored result to the files in the output folder."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..configs.exports import ExportOptions
from ..media import exports
from ..media.exports import bucket
from ..store.store import Store
from ..urls import Location, Url, storage_errors
from .buckets import BucketFootage
from .footage import FileFootage


class StoredSegmentation:
    """A finished result as the exports read it: by the source's own frame numbers."""

    def __init__(self, store: Store, ids: Mapping[str, str]) -> None:
        self._results = {name: store.result(result_id) for name, result_id in ids.items()}
        source = self._results["frames"].attributes()["source"]
        self._given = self._results["given"].done_frames() if "given" in ids else []
        first, length = source["first_frame"], self._results["frames"].length() or 0
        self.frames = range(first, first + length)
        self.size: tuple[int, int] = tuple(source["size"])
        self.stamp = stamp_of(ids)

    def times(self) -> np.ndarray:
        return self._results["shots"].read("time", range(len(self.frames)))

    def score(self, index: int) -> np.ndarray:
        return self._read("masks", "score", index)

    def objects(self, index: int) -> np.ndarray:
        return self._read("objects", "id", index)

    def given(self, index: int) -> np.ndarray | None:
        is_given = self.frames.index(index) in self._given
        return self._read("given", "mask", index) > 0 if is_given else None

    def is_empty(self) -> bool:
        return not any(self._read("masks", "mask", index).any() for index in self.frames)

    def _read(self, stage: str, array: str, index: int) -> np.ndarray:
        return self._results[stage].read(array, [self.frames.index(index)])[0]


@dataclass(frozen=True)
class Delivery:
    footage: FileFootage | BucketFootage
    ids: Mapping[str, str]
    options: ExportOptions
    out: Location

    def check(self, inputs: tuple[Path, ...] = ()) -> None:
        """Refuse, before any work, to overwrite what is not ours, or these further inputs."""
        if isinstance(self.out, Url):
            bucket.check_destination(self.footage.source, self.options, self.out)
        else:
            exports.check_destination(self.footage.source, self.options, self.out, inputs=inputs)

    def is_current(self) -> bool:
        source, stamp = self.footage.source, stamp_of(self.ids)
        if isinstance(self.out, Url):
            return bucket.is_current(source, stamp, self.options, self.out)
        return exports.is_current(source, stamp, self.options, self.out)

    @property
    def reads_source(self) -> bool:
        return exports.reads_source(self.footage.source, self.options)

    @storage_errors()
    def export(self, store: Store) -> None:
        result = StoredSegmentation(store, self.ids)
        with self.footage.fetched() if self.reads_source else nullcontext(self.footage) as footage:
            if isinstance(self.out, Url):
                bucket.export(footage.source, result, self.options, self.out)
            else:
                exports.export(footage.source, result, self.options, self.out)


def stamp_of(ids: Mapping[str, str]) -> str:
    """The id of the last result that exports read, which fixes all the others."""
    return ids.get("objects", ids["masks"])
