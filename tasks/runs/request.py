"""What a command asks for, as plain values. They are the parameters of the Prefect flow."""

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from difflib import get_close_matches
from math import inf
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...configs.corrections import (
    Correction,
    Mask,
    beside,
    check_count,
    load_corrections,
    mark_from,
    parse_correction,
)
from ...configs.options import (
    Amounts,
    Corrections,
    ExportOptions,
    Input,
    Method,
    Output,
    Runtime,
    options_of,
    parse_region,
    parse_size,
)
from ...errors import InputError, UsageError
from ...exports import parse_exports
from ...media.formats.masks import read_object_mask
from ...media.sources import OPEN_END, Source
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
class Request(Runtime, Output, Corrections, Method, Input):
    """The inputs, with every group of options."""

    inputs: list[str]
    _: KW_ONLY
    saved_in: str | None = None
    """Where it writes no exports, the output folder whose saved corrections apply."""
    restore_intermediates: bool = False
    """Whether to compute those again that were dropped, as a report needs them."""
    benchmark: Benchmark | None = None

    @classmethod
    def of(cls, inputs: list[str], **options: Any) -> Self:
        """None stands for an option's default."""
        return cls(inputs, **{name: value for name, value in options.items() if value is not None})

    def __post_init__(self) -> None:
        if self.workers is not None and (self.scheduler or self.workers < 1):
            raise UsageError("--workers must be 1 or more, and cannot be used with --scheduler.")
        if (self.exports or self.bin) and not self.out:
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
        short |= {"frames.rate": self.fps, "frames.stream": self.stream}
        short["objects.arenas"] = list(map(self._arena, self.count or ()))
        if self.empty_scene:  # Or an object that rests for minutes would pass for the scene.
            short |= {"background.empty_scene": self.empty_scene, "idle.skip": False}
        if self.always:
            if (
                "tracks"
                not in load_settings(self.preset, self.config, {}, self.stages or ()).stages
            ):
                raise UsageError("--always needs the classes of --preset best.")
            short |= {
                "tracks.always": self.always,
                "keyframes.everywhere": True,
                "idle.skip": False,
            }
        given = {name: value for name, value in short.items() if value not in (None, [])}
        overrides = {**(self.settings or {}), **given, **(changes or {})}
        return load_settings(self.preset, self.config, overrides, self.stages or ())

    def export_options(self) -> ExportOptions:
        amounts = {name: getattr(self, name) for name in options_of(Amounts)}
        others = {name: getattr(self, name) for name in ("background", "lines", "zones", "scale")}
        others |= {"include": self.include or (), "start": self.start}
        others |= {"keep": self.keep or (), "class_name": self.class_name}
        counted = ["zones"] * any("=" in each for each in self.count or ())
        used = [*counted, *["start"] * (not self.out)]  # Python's result has the clock too.
        return parse_exports(self.exports or (), used=used, **amounts, **others)

    def _arena(self, count: str) -> dict[str, Any]:
        name, _, number = (each.strip() for each in count.rpartition("="))
        zones = {
            each.partition("=")[0].strip(): each.partition("=")[2] for each in self.zones or ()
        }
        if not re.fullmatch(r"\d{1,9}", number, re.ASCII):
            raise UsageError(f"--count {count:.60}: write it as N or ZONE=N, such as 3 or left=2.")
        if name and name not in zones:
            raise UsageError(f"--count {count:.60}: add --zone {name}=REGION.")
        return {"count": int(number), "region": parse_region(zones[name].strip()) if name else None}

    def chosen(self, sources: list[Source]) -> list[Source]:
        """Those that `only` names."""
        names = [source.name for source in sources]
        for name in (each for each in self.only or () if each not in names):
            nearest = get_close_matches(name, names, n=1, cutoff=0)[0]
            raise UsageError(f"--only {name}: no video has that name. Did you mean {nearest}?")
        return [source for source in sources if not self.only or source.name in self.only]

    def limit_of(self, store: Store) -> float:
        """In bytes, or infinite. Only the store that the user did not choose has one by default."""
        return _parse_limit(self.store_limit or (DEFAULT_STORE_LIMIT if store.is_default else None))

    @property
    def span(self) -> Span:
        match = re.fullmatch(r"\s*(\d*)\s*:\s*(\d*)\s*", self.frames or ":")
        if not match:
            raise UsageError(f"--frames {self.frames}: write it as A:B, A: or :B, such as 0:100.")
        # As floats, since Python makes no integer of thousands of digits.
        start, stop = (min(float(each or 0), OPEN_END) for each in match.groups())
        if start >= OPEN_END:
            raise UsageError(f"--frames {self.frames:.60} begins beyond the end of any video.")
        start, stop = int(start), int(stop) if match[2] and stop < OPEN_END else None
        if stop is not None and stop <= start:
            raise UsageError(f"--frames {self.frames} is empty. A:B takes frames A to B-1.")
        return start, stop

    @property
    def flow_folder(self) -> Path | None:
        return Path(self.flow).expanduser() if self.flow else None

    @property
    def mask_files(self) -> dict[int, Path]:
        """An option overrules a file's mask for the same frame."""
        listed = {
            each.frame: each.file for each in self.read_corrections() if isinstance(each, Mask)
        }
        return {at: Path(file).expanduser() for at, file in (listed | (self.masks or {})).items()}

    def files_read(self, settings: Settings) -> list[Path]:
        """Those that its options name, which no export may replace."""
        frames = settings.as_dict()["frames"]
        named = [*frames["roi"], *frames["ignore"], *(self.corrections or ())]
        named += [settings.as_dict().get("background", {}).get("empty_scene")]
        named += [parse_region(each.partition("=")[2].strip()) for each in self.zones or ()]
        paths = (Path(each).expanduser() for each in named if isinstance(each, str))
        return [*self.mask_files.values(), *paths]

    def read_corrections(self) -> list[Correction]:
        found: list[Correction] = []
        for item in self.corrections or ():
            if isinstance(item, str):
                path = Path(item).expanduser()
                found += beside(path, load_corrections(path))
            else:
                found.append(parse_correction(item))
        for kind, rows in {"box": self.boxes, "point": self.points, "not": self.nots}.items():
            found += [mark_from(kind, row, f"The {kind} {row!r:.60}") for row in rows or ()]
        check_count(len(found))
        return found

    def read_masks(self) -> dict[int, np.ndarray]:
        try:
            return {frame: read_object_mask(file) for frame, file in self.mask_files.items()}
        except InputError as error:
            raise UsageError(str(error)) from None


def _parse_limit(text: str | None) -> float:
    return inf if text is None or text.lower() == "none" else parse_size("--store-limit", text)
