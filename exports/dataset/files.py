"""A data set's files. Each video's are written by themselves, and the shared ones from its rows."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any

from ...configs.options import plain_name
from ...measures.classes import COCO_NUMBERS, UNCLASSED, spellings
from ...media.sources import Source
from ...media.tables import csv_lines
from ..destination.manifest import name_hash
from ..frames import MaskedFrame, masked_frames
from ..segmentation import Segmentation
from ..writers.labels import polygon, yolo_description, yolo_line
from .selection import SPLITS, TRAIN, VAL

VERSION = 1
TABLE, DESCRIPTION = "frames.csv", "data.yaml"
ANNOTATIONS = {split: f"{split}/instances_{split}.json" for split in SPLITS}
COLUMNS = {"image": str, "split": str, "video": str, "frame": int, "objects": int, "quality": float}
_LONGEST_STEM = 60

Row = dict[str, Any]
"""One picture: its `COLUMNS`, its width and height, and for COCO its annotations."""
Rows = Callable[[], Iterable[Row]]


@dataclass(frozen=True)
class Layout:
    format: str
    classes: Sequence[str]

    @classmethod
    def of(cls, format_: str, names: Iterable[str]) -> "Layout":
        """Spellings of one class are joined."""
        return cls(format_, [name for _, name in sorted(spellings(sorted(names)).items())])

    @property
    def shared_files(self) -> list[str]:
        return [TABLE, *([DESCRIPTION] if self.format == "yolo" else ANNOTATIONS.values())]

    def write_video(
        self,
        folder: Path,
        split: str,
        source: Source,
        result: Segmentation,
        frames: Sequence[int],
        keep: Sequence[int | str],
    ) -> Iterator[Row]:
        from ..writers.stills import save_picture

        stem = re.sub(r"[^A-Za-z0-9]+", "-", source.name)[-_LONGEST_STEM:].strip("-")
        step = result.frames.step
        spans = [range(frame, frame + 1, step) for frame in frames]
        with closing(masked_frames(source, result, spans, keep, with_pixels=True)) as masked:
            for frame in masked:
                name = f"{stem}_{name_hash(source.name)[:8]}_{frame.index:06d}".lstrip("_")
                image, regions = f"{split}/images/{name}.jpg", frame.upright_regions
                width, height = size = source.shown_size(frame.index, result.size)
                save_picture(_made_room(folder / image), frame.upright(frame.picture))
                cells = image, split, source.name, frame.index, len(regions), frame.rating.quality
                row: Row = dict(zip(COLUMNS, cells, strict=True), width=width, height=height)
                if self.format == "yolo":
                    lines = (yolo_line(self._number(frame, r.id), r, size) for r in regions)
                    labels = _made_room(folder / split / "labels" / f"{name}.txt")
                    labels.write_text("".join(lines), "ascii", newline="")
                else:
                    row["annotations"] = list(self._annotations(frame))
                yield row

    def shared_content(self, name: str, rows: Rows) -> Iterable[str]:
        if name == TABLE:
            cells = ([row[column] for column in COLUMNS] for row in rows())
            return (csv_lines([each]) for each in chain([list(COLUMNS)], cells))
        if name == DESCRIPTION:
            return [yolo_description(self.classes, f"{TRAIN}/images", f"{VAL}/images")]
        return self._coco(name.partition("/")[0], rows)

    def _number(self, frame: MaskedFrame, object_id: int) -> int:
        found = frame.class_of(object_id)
        name = plain_name(found.name if found else UNCLASSED)
        return list(map(plain_name, self.classes)).index(name)

    def _annotations(self, frame: MaskedFrame) -> Iterator[dict[str, Any]]:
        for region in frame.upright_regions:
            yield {
                "category_id": _coco_number(self._number(frame, region.id)),
                "track_id": region.id,
                "quality": frame.rating.quality_of(region.id),
                "iscrowd": 0,
                "area": region.area,
                "bbox": region.box,
                "segmentation": [polygon(region, around_pixels=True).ravel().tolist()],
            }

    def _coco(self, split: str, rows: Rows) -> Iterator[str]:
        """Piece by piece. Ids count through both splits."""

        def images() -> Iterator[Row]:
            for number, row in enumerate(rows(), 1):
                if row["split"] == split:
                    own = {
                        each: row[each] for each in ("width", "height", "video", "frame", "quality")
                    }
                    yield {"id": number, "file_name": row["image"].rpartition("/")[2], **own}

        def annotations() -> Iterator[Row]:
            numbers = count(1)
            for image_id, row in enumerate(rows(), 1):
                for annotation, number in zip(row["annotations"], numbers, strict=False):
                    if row["split"] == split:
                        yield {"id": number, "image_id": image_id, **annotation}

        categories = (
            {"id": _coco_number(index), "name": name, "supercategory": "object"}
            for index, name in enumerate(self.classes)
        )
        info = {"description": "Moving objects, model-labelled by motionmask"}
        yield json.dumps({"info": info, "licenses": []}).removesuffix("}")
        lists = {"categories": categories, "images": images(), "annotations": annotations()}
        for key, items in lists.items():
            yield f',\n"{key}": ['
            yield from (",\n"[not at :] + json.dumps(item) for at, item in enumerate(items))
            yield "\n]"
        yield "}\n"


def _coco_number(index: int) -> int:
    """Those that COCO leaves out are left out here too, since converters expect that."""
    beyond = index - len(COCO_NUMBERS)
    return COCO_NUMBERS[index] if beyond < 0 else COCO_NUMBERS[-1] + 1 + beyond


def _made_room(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
