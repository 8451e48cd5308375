"""All that reads the records of releases 0.1 and 0.2. The next export writes them in today's form.

Release 0.1 recorded only a hash of the result and the options. Release 0.2 added the frames, the
options, a hash of the corrections, and one `source` file for the video. Its hash of the settings
equals none of today's, so the settings of both count as unknown.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import gcd
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...media.formats.names import IMAGE_SUFFIXES, numeric_order
from ...media.sources import OPEN_END
from ...store.keys import key_of
from ..kind import Export
from ..kinds import MASKS
from ..numbering import Numbering
from .manifest import UNREADABLE, Manifest, Part, Provenance, manifest_path, records_folder
from .output import Output

if TYPE_CHECKING:
    from .origin import Origin

SOURCE_RECORD = "source"
_IDS_PER_RANGE = 1_000_000


@dataclass(frozen=True)
class History:
    """What the run and its store can tell about the exports of earlier releases."""

    corrections_key: str = key_of([])
    """The hash that release 0.2 would record of the run's corrections."""
    stamps: Callable[[], Sequence[str]] = tuple
    """The video's results in the store."""
    all_stamps: Callable[[], Sequence[str]] = tuple
    """Those of every video."""
    highest_id: Callable[[str], int | None] = {}.get
    """Of a result, if it is still stored."""

    @property
    def corrections_label(self) -> str:
        return _label(self.corrections_key)


class Upgrade:
    """Of one video's manifests, by export."""

    def __init__(
        self, manifests: Mapping[Export, Manifest], origin: "Origin", output: Output
    ) -> None:
        self._manifests, self._origin, self._output = manifests, origin, output
        self._source = next(iter(manifests)).source
        self._masks = [
            (export, part)
            for export, manifest in manifests.items()
            if export.kind is MASKS
            for part in manifest.parts
        ]

    def upgraded(self, export: Export) -> Manifest:
        def upgrade(part: Part) -> Part:
            made = self._recorded(export, part)
            provenance = self._of_0_2(export, made) if made else self._of_0_1(export, part)
            return replace(part, provenance=provenance)

        return Manifest(
            tuple(p if p.provenance else upgrade(p) for p in self._manifests[export].parts)
        )

    def _recorded(self, export: Export, part: Part) -> dict[str, Any] | None:
        record = json.loads(self._output.read(manifest_path(export)))
        parts = (each for each in record.get("parts", ()) if each["identity"] == part.identity)
        indices = self._indices(part) if export.has_file_per_frame else []
        # Parts that are being replaced, or were in part, share their identity.
        made = [each["provenance"] for each in parts if each["provenance"]]
        fitting = (m for m in made if all(m["start"] <= i < m["stop"] for i in indices))
        return next(fitting, made[-1] if made else None)

    def _of_0_2(self, export: Export, made: dict[str, Any]) -> Provenance:
        offset, options, start = made.get("id_offset", 0), made["options"], made["start"]
        options["keep"] = [
            each + offset if isinstance(each, int) and each <= _IDS_PER_RANGE else each
            for each in options["keep"]
        ]
        numbering = None
        if options["keep"] or "ids" in export.needs:
            count = self._origin.history.highest_id(made["stamp"])
            numbering = Numbering(offset, offset + (_IDS_PER_RANGE if count is None else count))
        masks = (self._indices(part) for each, part in self._masks if each.has_file_per_frame)
        alike = next(
            (each for each in masks if (each[0], each[-1] + 1) == (start, made["stop"])), []
        )
        corrections = () if made["given"] in ("", key_of([])) else (_label(made["given"]),)
        frames = range(start, made["stop"], gcd(*(each - start for each in alike)) or 1)
        return Provenance(frames, made["stamp"], *self._video, "", corrections, options, numbering)

    def _of_0_1(self, export: Export, part: Part) -> Provenance:
        """The frames are those of the masks. The options are known if they are the defaults."""
        masks = (p for e, p in self._masks if e.has_file_per_frame and not self._recorded(e, p))
        known = [index for each in masks for index in self._indices(each)]
        frames = range(min(known), max(known) + 1) if known else range(OPEN_END)
        history = self._origin.history
        stamp = _stamp_of(export, part, history.stamps())
        numbering = None
        if "ids" in export.needs:
            count = history.highest_id(stamp) if stamp else None
            numbering = Numbering(0, _IDS_PER_RANGE if count is None else count)
        return Provenance(frames, stamp, *self._video, "", (), {} if stamp else None, numbering)

    def _indices(self, part: Part) -> list[int]:
        names = {path.stem for path in part.paths}
        known = {image.stem: index for index, image in enumerate(self._source.images)}
        return sorted(known.get(name, int(name) if name.isdecimal() else 0) for name in names)

    @cached_property
    def _video(self) -> tuple[str, str]:
        """Its key and location. It is taken for the run's own, unless something shows otherwise."""
        with suppress(*UNREADABLE, IndexError):
            record = json.loads(self._output.read(records_folder(self._source) / SOURCE_RECORD))
            return record["video"], record["locations"][-1]
        if any(self._is_of_another_video(*each) for each in self._masks):
            return "another", ""
        return self._origin.video, self._origin.location

    def _is_of_another_video(self, export: Export, part: Part) -> bool:
        source, history = self._source, self._origin.history
        if _stamp_of(export, part, history.stamps()):
            return False
        # The hash covers a folder's file names, of which the masks have kept the stems.
        names: list[list[Path]] = [[]]
        if (stems := {path.stem for path in part.paths}) != {i.stem for i in source.images}:
            for suffix in IMAGE_SUFFIXES:
                names.append(sorted((Path(stem + suffix) for stem in stems), key=numeric_order))
        sources = [source, *(replace(source, images=tuple(each)) for each in names)]
        return any(
            _stamp_of(replace(export, source=s), part, history.all_stamps()) for s in sources
        )


def identity_in_0_1(export: Export, stamp: str) -> str:
    """With the default options."""
    defaults = {"margin": None, "background": (0, 177, 64)}
    options = [value for name, value in defaults.items() if name in export.kind.options]
    parts = [1, stamp, [], [image.name for image in export.source.images], *options]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _stamp_of(export: Export, part: Part, stamps: Iterable[str]) -> str:
    return next((each for each in stamps if identity_in_0_1(export, each) == part.identity), "")


def _label(corrections_key: str) -> str:
    return f"release 0.2 recorded only their hash, {corrections_key}"
