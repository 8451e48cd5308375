"""From a video's stored result to the files in the output folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..configs.exports import ExportOptions
from ..media import exports
from ..media.sources import Source
from ..store.store import Store
from .threads import one_thread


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
        return self._results["frames"].read("time", range(len(self.frames)))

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
    source: Source
    options: ExportOptions
    out: Path

    def check(self) -> None:
        """Refuse, before any work, to overwrite what is not ours."""
        exports.check_destination(self.source, self.options, self.out)

    def is_current(self, ids: Mapping[str, str]) -> bool:
        return exports.is_current(self.source, stamp_of(ids), self.options, self.out)

    @one_thread()
    def export(self, ids: Mapping[str, str], store: Store) -> list[Path]:
        return exports.export(self.source, StoredSegmentation(store, ids), self.options, self.out)


def stamp_of(ids: Mapping[str, str]) -> str:
    """The id of the last result that exports read, which fixes all the others."""
    return ids.get("objects", ids["masks"])
