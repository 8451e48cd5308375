"""From a video's stored result to the files in the output folder."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from ... import exports
from ...configs.corrections import as_entry, label
from ...configs.options import ExportOptions
from ...errors import UsageError
from ...exports.destination.upgrade import History
from ...measures.classes import Classes, unknown_class
from ...measures.ratings import Rating
from ...media.files import PinnedFiles
from ...media.sources import Source
from ...store.keys import key_of, key_of_array, key_of_files, stage_of
from ...store.result import CorruptChunk
from ...store.store import Store
from ...urls import Location
from ..pipeline.corrections import by_frame
from ..pipeline.source import released_keys
from ..pipeline.steps import Pipeline
from ..stage_inputs import source_box
from ..stages.common.classes import read_classes
from ..stages.common.quality import read_ratings
from ..units import BLOCK

if TYPE_CHECKING:
    import xarray as xr

_FRINGE = 17
"""The side of the square around a deleted pixel in which what has no id goes too."""


class StoredSegmentation:
    """A finished result as the exports read it: by the source's own frame numbers."""

    def __init__(self, store: Store, ids: Mapping[str, str]) -> None:
        self._store = store
        self._results = {name: store.result(key) for name, key in ids.items()}
        attributes = self._results["frames"].attributes()
        source, step = attributes["source"], attributes["settings"].get("step", 1)
        self._given = self._results["given"].done_frames() if "given" in ids else []
        first, length = source["first_frame"], self._results["frames"].length() or 0
        self.frames = range(first, first + length * step, step)
        self.size: tuple[int, int] = tuple(source["size"])
        self.box = source_box(attributes)
        self.stamp, self.unedited = stamp_of(ids), ids.get("objects", "")
        self._latest_mask: tuple[int, np.ndarray] | None = None
        self._latest_ratings: tuple[int, list[Rating]] | None = None

    @property
    def classes(self) -> Classes | None:
        return self._classes

    @cached_property
    def _classes(self) -> Classes | None:
        found, length = None, len(self.frames)
        if votes := self._results.get("class_votes"):
            found = read_classes(votes, length, lambda at: self._edits(self.frames[at]))
        edits = self._results.get("id_edits")
        if not (edits and (names := edits.attributes().get("class_names"))):
            return found
        edited, numbers = self._edit_tables[1], edits.read("category", range(length))
        is_named = (edited > 0) & (numbers > 0)
        pairs = np.unique([edited[is_named], numbers[is_named]], axis=1).T.tolist()
        return (found or Classes({}, {})).with_names({i: names[str(n)] for i, n in pairs})

    def rating(self, index: int) -> Rating:
        block, at = divmod(self.frames.index(index), BLOCK)
        if (latest := self._latest_ratings) is None or latest[0] != block:
            frames = range(len(self.frames))[block * BLOCK :][:BLOCK]
            latest = self._latest_ratings = (
                block,
                read_ratings(self._results["mask_quality"], frames),
            )
        rating, edits = latest[1][at], self._edits(index)
        return rating.renumbered(lambda each: edits.get(each, each)) if edits else rating

    def stages(self, names: Collection[str]) -> "xr.DataTree":
        from ...store.view import open_tree

        tree = open_tree(self._store, [self._results[name].id for name in names])
        return tree.drop_nodes([name for name in tree.children if name not in names])

    def times(self) -> np.ndarray:
        return self._results["shots"].read("time", range(len(self.frames)))

    def shots(self) -> np.ndarray:
        return self._results["shots"].read("shot", range(len(self.frames)))

    def score(self, index: int) -> np.ndarray:
        score = self._read("masks", "score", index)
        if (deleted := self._deleted(index)) is not None:
            score[deleted] = 0
        return score

    def mask(self, index: int) -> np.ndarray:
        # Several exports ask in turn whether the same frame is empty.
        if (latest := self._latest_mask) is None or latest[0] != index:
            mask, deleted = self._read("masks", "mask", index) > 0, self._deleted(index)
            latest = self._latest_mask = index, mask if deleted is None else mask & ~deleted
        return latest[1]

    def objects(self, index: int) -> np.ndarray:
        ids = self._read("objects", "id", index)
        edited = ids.astype(np.uint32) if (edits := self._edits(index)) else ids
        for stored, new in edits.items():
            edited[ids == stored] = new
        return edited

    def given(self, index: int) -> np.ndarray | None:
        is_given = self.frames.index(index) in self._given and self._deleted(index) is None
        return self._read("given", "mask", index) > 0 if is_given else None

    def is_empty(self) -> bool:
        return not any(self.mask(index).any() for index in self.frames)

    def _edits(self, index: int) -> dict[int, int]:
        """What the user has made of some stored ids in this frame. 0 stands for deleted."""
        if "id_edits" not in self._results:
            return {}
        pairs = zip(*self._edit_tables[:, self.frames.index(index)].tolist(), strict=True)
        return {stored: new for stored, new in pairs if stored != new}

    @cached_property
    def _edit_tables(self) -> np.ndarray:
        result, frames = self._results["id_edits"], range(len(self.frames))
        return np.stack([result.read(name, frames) for name in ("stored", "edited")])

    def _deleted(self, index: int) -> np.ndarray | None:
        """The pixels of deleted objects and their fringe, if the frame has any."""
        if not (ids := [stored for stored, new in self._edits(index).items() if not new]):
            return None
        found = self._read("objects", "id", index)
        if not (deleted := np.isin(found, ids)).any():
            return None
        import cv2

        near = cv2.dilate(deleted.view(np.uint8), np.ones((_FRINGE, _FRINGE))) > 0
        return deleted | near & (found == 0)

    def _read(self, stage: str, array: str, index: int) -> np.ndarray:
        return self._results[stage].read(array, [self.frames.index(index)])[0]


@dataclass(frozen=True)
class Exports:
    """The files that are asked for, of one video's result."""

    source: Source
    ids: Mapping[str, str]
    options: ExportOptions
    out: Location
    origin: exports.Origin
    pictures: Mapping[Path, PinnedFiles] = field(default_factory=dict)
    """Each background picture, as it was when the run began."""

    @classmethod
    def of(
        cls,
        pipeline: Pipeline,
        store: Store,
        options: ExportOptions,
        out: Location,
        replace: bool = False,
    ) -> Self:
        video, taken = pipeline.video_key, pipeline.taken
        masks = [(at, key_of_array(mask)) for at, mask in pipeline.given_by_frame.items()]
        history = History(
            key_of([*masks, *map(as_entry, pipeline.corrections_by_frame)]),
            partial(_stamps, store, (video, *released_keys(pipeline.source))),
            partial(_all_stamps, store),
            partial(_highest_id, store),
        )
        origin = exports.Origin(
            pipeline.footage[-1],
            str(pipeline.source.path.resolve()),
            pipeline.settings_key,
            tuple(label(by_frame(each, taken)) for each in pipeline.corrections),
            range(taken.start, pipeline.span[1] or taken.stop, taken.step),
            replace,
            history,
            pipeline.footage[:-1],
        )
        if problem := _unknown_stage(options.include, pipeline):
            raise UsageError(f"--include: {problem}")
        options = dataclasses.replace(
            options, include=tuple(pipeline.steps[n].id for n in options.include)
        )
        return cls(pipeline.source, pipeline.ids, options, out, origin)

    def checked(self, inputs: Sequence[Path] = ()) -> Self:
        """Refuse, before any work, to overwrite what is not ours, or these further inputs."""
        stamp = stamp_of(self.ids)
        exports.check_destination(
            self.source, self.options, self.out, self.origin, stamp=stamp, inputs=inputs
        )
        backgrounds = (each for export in self.outdated() for each in export.pictures)
        pictures = {each: PinnedFiles([each], key_of_files) for each in backgrounds}
        return replace(self, pictures=pictures)

    def check_earlier(self, pipeline: Pipeline) -> None:
        """Refuse, before any work, a result that an export in the folder cannot be made from."""
        for export in self.outdated():
            problem = unknown_class(export.options, pipeline.class_names, pipeline.settings.preset)
            if problem := problem or _unknown_stage(export.kind.reads(export), pipeline):
                raise UsageError(
                    f"{self.out / str(export.path)} is out of date, and cannot be updated: "
                    f"{problem} Or delete that export, or ask for it with other options."
                )

    def is_current(self) -> bool:
        stamp = stamp_of(self.ids)
        return exports.is_current(self.source, stamp, self.options, self.out, self.origin)

    def outdated(self) -> list[exports.Export]:
        stamp = stamp_of(self.ids)
        return exports.outdated(self.source, stamp, self.options, self.out, self.origin)

    def needs_objects(self) -> bool:
        asked = exports.list_exports(self.source, self.options)
        return any("objects" in each.needs for each in [*asked, *self.outdated()])

    def stages_read(self) -> list[str]:
        return [name for export in self.outdated() for name in export.kind.reads(export)]

    def losses(self) -> list[exports.Loss]:
        return exports.losses(self.source, self.out, self.origin)

    def numbering(self, stored: exports.Segmentation) -> exports.Numbering:
        return exports.numbering_in(self.source, stored, self.out, self.origin)

    def reads(self) -> list[Source | Path]:
        """What writing them needs, besides the store."""
        reads_source = any("files" in export.needs for export in self.outdated())
        return [*([self.source] if reads_source else []), *self.pictures]

    def write(self, store: Store, reads: Sequence[Source | Path]) -> exports.Delivery:
        def check_inputs() -> None:
            for each in reads:
                if isinstance(each, Source):
                    each.check_unchanged()
                else:
                    self.pictures[each].check_unchanged()

        check_inputs()
        result = StoredSegmentation(store, self.ids)
        return exports.export(
            self.source, result, self.options, self.out, self.origin, check_inputs
        )


def _unknown_stage(names: Collection[str], pipeline: Pipeline) -> str | None:
    for name in (each for each in names if each not in pipeline.steps):
        [nearest] = get_close_matches(name, pipeline.steps, n=1, cutoff=0)
        return f"this run has no stage {name}. Did you mean {nearest}?"
    return None


def _stamps(store: Store, videos: Sequence[str]) -> tuple[str, ...]:
    ids = (each for video in videos for each in store.result_ids(video))
    return tuple(each for each in ids if stage_of(each) in ("objects", "masks"))


@lru_cache(maxsize=1)
def _all_stamps(store: Store) -> tuple[str, ...]:
    return _stamps(store, store.video_keys())


def _highest_id(store: Store, stamp: str) -> int | None:
    """Of the result with this stamp, or more. None if it is no longer stored."""
    with suppress(CorruptChunk, LookupError):
        result = store.result(stamp)
        inputs = (result.description() or {})["inputs"]
        objects, frames = store.result(inputs.get("objects", stamp)), range(result.length() or 0)
        edited = result.read("edited", frames).max() if stage_of(stamp) == "id_edits" else 0
        return int(max(edited, objects.read("last_id", frames).max())) if frames else None
    return None


def stamp_of(ids: Mapping[str, str]) -> str:
    """The id of the last result that exports read, which fixes all the others."""
    return ids.get("id_edits") or ids.get("mask_quality") or ids.get("objects", ids["masks"])
