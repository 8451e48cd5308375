"""What an output folder records under one video's name, and what that means for a new run."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...configs.options import ExportOptions
from ...media.sources import Source
from ..asked import every_export, list_exports, recorded_options
from ..kind import Export
from ..numbering import Numbering
from .manifest import (
    Manifest,
    Part,
    Provenance,
    manifest_path,
    read_manifest,
    records_folder,
    write_manifest,
)
from .origin import Loss, Origin
from .output import Output
from .upgrade import SOURCE_RECORD, Upgrade

Numbered = list[tuple[Provenance, Numbering]]


class Records:
    """As they were when it was made. `origin` describes the new run."""

    def __init__(self, source: Source, origin: Origin, output: Output) -> None:
        self.source, self.origin, self.output = source, origin, output
        present = set(output.list_folder(records_folder(source)))
        found = {e: self._read(e) for e in every_export(source) if manifest_path(e) in present}
        self.upgraded = [e for e in found if not all(part.provenance for part in found[e].parts)]
        """The exports whose manifests an earlier release wrote."""
        if self.upgraded:
            upgrade = Upgrade(found, origin, output)
            found = found | {export: upgrade.upgraded(export) for export in self.upgraded}
        self._exports = list(found)
        self._manifests = {export.label: manifest for export, manifest in found.items()}

    def manifest(self, export: Export) -> Manifest:
        return self._manifests.get(export.label, Manifest())

    def replaced(self, export: Export) -> Manifest:
        """The parts that cannot stay beside the run's."""
        return Manifest(tuple(filter(self._is_replaced, self.manifest(export).parts)))

    def made_earlier(self, export: Export) -> list[Provenance]:
        """Of those parts, unless the user has deleted them."""
        return [_made(part) for part in self.replaced(export).parts if self._is_present(part)]

    def losses(self) -> Iterator[tuple[Export, Loss]]:
        for export in self._exports:
            for part in self.manifest(export).parts:
                if (loss := self.origin.loss(_made(part))) and self._is_present(part):
                    is_plain = any(path.is_relative_to(export.path) for path in part.paths)
                    yield export if is_plain else replace(export, frames=_made(part).frames), loss

    def numbered(self) -> tuple[Numbered, Numbered]:
        """The video's parts with ids: those that the run replaces, and those that stay."""
        replaced: Numbered = []
        staying: Numbered = []
        for part in (part for each in self._manifests.values() for part in each.parts):
            made = _made(part)
            if made.numbering and self.origin.has_footage(made) and self._is_present(part):
                (replaced if self._is_replaced(part) else staying).append((made, made.numbering))
        return replaced, staying

    def missing(self, options: ExportOptions, stamp: str) -> list[Export]:
        """The exports that are asked for and not current."""
        return [e for e in list_exports(self.source, options) if not self._is_current(e, stamp)]

    def stale(self, options: ExportOptions, stamp: str) -> list[Export]:
        """The other exports that show an earlier result, with the options that made them."""
        asked = {export.label for export in list_exports(self.source, options)}
        others = (export for export in self._exports if export.label not in asked)
        return [self._as_made(export) for export in others if self._is_stale(export, stamp)]

    def knows_options(self, export: Export) -> bool:
        return all(made.options is not None for made in self.made_earlier(export))

    def name(self, export: Export, frames: range) -> Export:
        """The export, named after its frames if a single file of other frames has its name."""
        if export.has_file_per_frame:
            return export
        staying = set(self.manifest(export).paths).difference(self.replaced(export).paths)
        plain = export.path
        taken = any(path.is_relative_to(plain) for path in staying)
        return replace(export, frames=frames) if taken else export

    def save_upgrade(self, staging: Path) -> None:
        for export in self.upgraded:
            write_manifest(self.output, manifest_path(export), self.manifest(export), staging)
        if self.upgraded:
            self.output.remove(
                list(self.output.stat([records_folder(self.source) / SOURCE_RECORD]))
            )

    def _read(self, export: Export) -> Manifest:
        """A manifest is believed only about files at its own export's path."""
        parts = (
            replace(part, files=tuple(each for each in part.files if export.may_hold(each.path)))
            for part in read_manifest(self.output, manifest_path(export)).parts
        )
        return Manifest(tuple(part for part in parts if part.files))

    def _is_replaced(self, part: Part) -> bool:
        return self.origin.covers(_made(part)) or bool(self.origin.loss(_made(part)))

    def _is_present(self, part: Part) -> bool:
        """Whether it counts as delivered. What the user has deleted does not."""
        return part.identity is None or bool(self.output.stat(part.paths))

    def _is_current(self, export: Export, stamp: str) -> bool:
        """Whether the export shows this result, and all of its files are as they were written."""
        output, identity = self.output, export.identity(stamp)
        part = next((p for p in self.manifest(export).parts if p.identity == identity), None)
        if part is None or self.replaced(export).parts not in ((), (part,)):
            return False
        found = output.stat(part.paths)
        sizes = {path: file.size for path, file in found.items()}
        if any(sizes.get(entry.path) != entry.size for entry in part.files):
            return False
        if output.is_remote:  # A cached run must not cost a download for each file.
            return True
        recorded_at = output.stat([manifest_path(export)])[manifest_path(export)].modified_ns
        newer = (entry for entry in part.files if found[entry.path].modified_ns >= recorded_at)
        return all(output.digest(found[entry.path]) == entry.sha256 for entry in newer)

    def _is_stale(self, export: Export, stamp: str) -> bool:
        parts = self.replaced(export).parts
        old = (part for part in parts if not part.identity or _made(part).stamp != stamp)
        return any(map(self._is_present, old))

    def _as_made(self, export: Export) -> Export:
        """With the latest options, and the objects that any of its ranges kept."""
        earlier = self.made_earlier(export)
        keep = [each for made in earlier for each in made.keep]
        keep = list(dict.fromkeys(keep)) if all(made.keep for made in earlier) else []
        options = (earlier[-1].options or {}) | {"keep": keep}
        return replace(export, options=recorded_options(options))


def _made(part: Part) -> Provenance:
    assert part.provenance
    return part.provenance
