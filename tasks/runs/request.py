"""What a command asks for, as plain values. They are the parameters of the Prefect flow."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...configs.corrections import (
    Correction,
    Mask,
    check_count,
    load_corrections,
    parse_correction,
)
from ...configs.options import OPTION_KINDS, ExportOptions, parse_exports
from ...configs.sizes import parse_size
from ...errors import InputError, UsageError
from ...media.formats.images import read_object_mask
from ...store.store import Store
from ..pipeline.settings import Settings, load_settings
from ..pipeline.steps import Span

DEFAULT_STORE_LIMIT = "20GB"


@dataclass(frozen=True)
class Benchmark:
    """The further options of `evaluate` and `sweep`, whose one input is a data set."""

    split: str | None = None
    sequences: list[str] | None = None
    first_mask: bool = False
    predictions: str | None = None
    grid: dict[str, list[Any]] | None = None


@dataclass(frozen=True)
class Request:
    """The fields are named as the options of `motionmask segment` are."""

    inputs: list[str]
    out: str | None = None
    preset: str | None = None
    config: str | None = None
    settings: dict[str, Any] | None = None
    stages: list[str] | None = None
    frames: str | None = None
    masks: dict[int, str] | None = None
    corrections: list[str | dict[str, Any]] | None = None
    """In order. Each is the path of a corrections file, or one entry as such a file has it."""
    ignore: list[list[int] | str] | None = None
    roi: list[list[int] | str] | None = None
    step: int | None = None
    fps: float | str | None = None
    flow: str | None = None
    exports: list[str] | None = None
    keep: list[int | str] | None = None
    background: str | None = None
    margin: int | None = None
    choke: float | None = None
    feather: float | None = None
    min_event: float | None = None
    event_gap: float | None = None
    event_padding: float | None = None
    drop_intermediates: bool = False
    restore_intermediates: bool = False
    """Whether to compute those again that were dropped, as a report needs them."""
    store: str | None = None
    store_limit: str | None = None
    workers: int | None = None
    scheduler: str | None = None
    benchmark: Benchmark | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and (self.scheduler or self.workers < 1):
            raise UsageError("--workers must be 1 or more, and cannot be used with --scheduler.")
        if self.exports and not self.out:
            raise UsageError("Exports need a folder: pass `out`.")
        _parse_limit(self.store_limit)

    def resolved(self) -> Self:
        """The same, with every setting spelled out, so that the config file is read only once."""
        settings = self.load_settings()
        self.export_options()  # Wrong ones are refused before any file is read.
        stages, values = settings.import_paths, settings.as_dict()
        return replace(self, preset=settings.preset, config=None, settings=values, stages=stages)

    def load_settings(self, changes: Mapping[str, Any] | None = None) -> Settings:
        short = {"frames.ignore": self.ignore, "frames.roi": self.roi, "frames.step": self.step}
        short["frames.rate"] = self.fps
        given = {name: value for name, value in short.items() if value not in (None, [])}
        overrides = {**(self.settings or {}), **given, **(changes or {})}
        return load_settings(self.preset, self.config, overrides, self.stages or ())

    def export_options(self) -> ExportOptions:
        options = {name: getattr(self, name) for name in OPTION_KINDS}
        return parse_exports(self.exports or (), keep=self.keep or (), **options)

    def limit_of(self, store: Store) -> float:
        """In bytes, or infinite. Only the store that the user did not choose has one by default."""
        return _parse_limit(self.store_limit or (DEFAULT_STORE_LIMIT if store.is_default else None))

    @property
    def span(self) -> Span:
        match = re.fullmatch(r"\s*(\d*)\s*:\s*(\d*)\s*", self.frames or ":")
        if not match:
            raise UsageError(f"--frames {self.frames}: write it as A:B, A: or :B, such as 0:100.")
        start, stop = int(match[1] or 0), int(match[2]) if match[2] else None
        if stop is not None and stop <= start:
            raise UsageError(f"--frames {self.frames} is empty. A:B takes frames A to B-1.")
        return start, stop

    @property
    def flow_folder(self) -> Path | None:
        return Path(self.flow).expanduser() if self.flow else None

    @property
    def mask_files(self) -> dict[int, Path]:
        files = {frame: Path(file).expanduser() for frame, file in (self.masks or {}).items()}
        for each in self.read_corrections():
            if isinstance(each, Mask):
                files[each.frame] = Path(each.file).expanduser()
        return files

    def read_corrections(self) -> list[Correction]:
        found: list[Correction] = []
        for item in self.corrections or ():
            if not isinstance(item, str):
                found.append(parse_correction(item))
                continue
            path = Path(item).expanduser()
            found += [
                Mask(frame=each.frame, file=str(path.parent / Path(each.file).expanduser()))
                if isinstance(each, Mask)
                else each
                for each in load_corrections(path)
            ]
        check_count(len(found))
        return found

    def read_masks(self) -> dict[int, np.ndarray]:
        try:
            return {frame: read_object_mask(file) for frame, file in self.mask_files.items()}
        except InputError as error:
            raise UsageError(str(error)) from None


def _parse_limit(text: str | None) -> float:
    return inf if text is None or text.lower() == "none" else parse_size("--store-limit", text)
