"""Where one export of one source goes, and how it gets there without harming other files."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from ...configs.exports import FORMATS, ExportOptions
from ...errors import UsageError
from ..sources import RECORDS, Source
from .manifest import Entry, Manifest, digest

RECONSTRUCTION_KINDS = ("colmap", "nerfstudio")
_VERSION = 1  # Raise it when the same result and options give other files.


class Destination:
    """An export is written under `staging`, and `publish` then moves its files into `out`."""

    def __init__(self, source: Source, spec: str, options: ExportOptions, out: Path) -> None:
        self.source, self.options, self.out = source, options, out
        self.kind, _, format_ = spec.partition(":")
        self.format = format_ or FORMATS[self.kind][0]
        self.is_folder = self.format == "png"
        leaf = source.name if self.is_folder else f"{source.name}.{self.format}"
        self.path = out / self.kind / leaf

        self.records = out / RECORDS / hashlib.sha256(os.fsencode(source.name)).hexdigest()[:16]
        self.partial = self.records / "partial"
        self.staging = self.partial / f"{self.kind}-{self.format}"
        self.staged_path = self.staging / self.kind / leaf
        self.record = self.records / f"{self.kind}-{self.format}.json"

    @property
    def needs_pixels(self) -> bool:
        if self.kind in RECONSTRUCTION_KINDS:
            return not self.source.images
        return self.kind in ("preview", "cutout", "matte", "composite")

    def frame_file(self, index: int) -> str:
        """The PNG of one frame, relative to `path`."""
        name = f"{self.source.frame_name(index)}.png"
        if self.kind == "colmap":
            return f"masks/{self.image_name(index)}.png"
        return f"masks/{name}" if self.kind == "nerfstudio" else name

    def image_name(self, index: int) -> str:
        """The name of a frame's picture: the source's own, or that of the frame as exported."""
        images = self.source.images
        return images[index].name if images else f"{self.source.frame_name(index)}.png"

    def lock(self) -> AbstractContextManager[object]:
        """Held while the source's exports change, since two runs may share an output folder."""
        from filelock import FileLock

        return FileLock(self.records / "lock")

    def is_current(self, stamp: str) -> bool:
        manifest = Manifest.read(self.record)
        if manifest.identity != self.identity(stamp):
            return False
        recorded_at = self.record.stat().st_mtime_ns
        return all(self._is_intact(entry, recorded_at) for entry in manifest.files)

    def check(self, inputs: Sequence[Path] = ()) -> None:
        """Raise UsageError unless all that lies in the way is our own earlier, unchanged output."""
        with self.lock() if os.access(self.records, os.W_OK) else nullcontext():
            manifest = Manifest.read(self.record)
            self._check([*self._namesakes(), *self._recorded(manifest)], manifest, inputs)

    def publish(self, stamp: str) -> None:
        """Replace the earlier files by the staged ones. It is safe to be killed at any point."""
        staged = sorted(path for path in self.staging.rglob("*") if path.is_file())
        files = tuple(
            Entry(path.relative_to(self.staging).as_posix(), path.stat().st_size, digest(path))
            for path in staged
        )
        targets = [self.out / entry.path for entry in files]
        earlier = Manifest.read(self.record)
        self._check([*targets, *self._recorded(earlier)], earlier)

        scratch = self.staging / "manifest"
        Manifest(None, tuple(dict.fromkeys(earlier.files + files))).write(self.record, via=scratch)
        # All go first, so that an interruption cannot leave the masks of two runs side by side.
        for path in self._recorded(earlier):
            path.unlink(missing_ok=True)
        for path, target in zip(staged, targets, strict=True):
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
        Manifest(self.identity(stamp), files).write(self.record, via=scratch)

    def identity(self, stamp: str) -> str:
        names = [image.name for image in self.source.images]
        parts: list[object] = [_VERSION, stamp, self.options.keep, names]
        if self.kind in RECONSTRUCTION_KINDS:
            parts.append(self.options.margin)
        if self.kind == "composite":
            background = self.options.background
            parts.append(digest(background) if isinstance(background, Path) else background)
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def _is_intact(self, entry: Entry, recorded_at: int) -> bool:
        path = self.out / entry.path
        if not path.is_file() or (status := path.stat()).st_size != entry.size:
            return False
        return status.st_mtime_ns < recorded_at or digest(path) == entry.sha256

    def _recorded(self, manifest: Manifest) -> Iterator[Path]:
        """The recorded files. A record is believed only about this export's own place."""
        for entry in manifest.files:
            path = self.out / entry.path
            if path.is_relative_to(self.path) and ".." not in path.relative_to(self.path).parts:
                yield path

    def _namesakes(self) -> Iterable[Path]:
        """The files that this export may come to write, whichever frames are asked for."""
        if self.format == "zarr":
            return (path for path in self.path.rglob("*") if not path.is_dir())
        if not self.is_folder:
            return [self.path]
        if self.source.images:
            return (self.path / self.frame_file(index) for index in range(len(self.source.images)))
        first = self.path / self.frame_file(0)
        patterns = [(first.parent, first.name.removeprefix(self.source.frame_name(0)))]
        if self.kind in RECONSTRUCTION_KINDS:
            patterns.append((self.path / "images", ".png"))
        return [first] + [
            path
            for folder, suffix in patterns
            for path in sorted(folder.glob(f"*{suffix}"))
            if re.fullmatch(r"\d{5,}", path.name.removesuffix(suffix))
        ]

    def _check(
        self, paths: Sequence[Path], manifest: Manifest, inputs: Sequence[Path] = ()
    ) -> None:
        for folder in {self.staging, *(path.parent for path in paths)}:
            self._check_folder(folder)
        present = [path for path in dict.fromkeys(paths) if os.path.lexists(path)]
        if not present:
            return
        background = [self.options.background] if isinstance(self.options.background, Path) else []
        read = {Path(path).resolve() for path in (*self.source.files, *background, *inputs)}
        ours = {(self.out / entry.path, entry.sha256) for entry in manifest.files}
        for path in present:
            if path.resolve() in read:
                cause = "is an input of this run"
            elif path.is_file() and not path.is_symlink() and (path, digest(path)) in ours:
                continue
            elif any(path == recorded for recorded, _ in ours):
                cause = "was edited after motionmask wrote it"
            else:
                cause = "was not written by motionmask"
            raise UsageError(
                f"{path} {cause}, and the {self.kind} export would replace it. "
                "Move it elsewhere, or choose another output folder."
            )

    def _check_folder(self, folder: Path) -> None:
        existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not existing.is_dir():
            cause = f"{existing} is not a folder"
        elif not os.access(existing, os.W_OK):
            cause = f"{existing} is not writable"
        elif not folder.resolve().is_relative_to(self.out.resolve()):
            cause = f"{folder} leads out of the output folder, through a link"
        elif self.source.images and folder.resolve() == self.source.path.resolve():
            cause = f"{folder} holds the input's own frames"
        else:
            return
        raise UsageError(
            f"{cause}, so the {self.kind} export cannot go there. Choose another output folder."
        )


def destinations(source: Source, options: ExportOptions, out: Path) -> list[Destination]:
    return [Destination(source, spec, options, Path(out)) for spec in options.kinds]
