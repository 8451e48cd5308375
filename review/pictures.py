"""One frame as the page shows it: a picture, and where its objects are."""

from base64 import b64encode
from io import BytesIO
from typing import Any, Literal

import cv2
import numpy as np
from PIL import Image

from ..configs.options import ExportOptions
from ..exports import Segmentation, with_class
from ..exports.frames import MaskedFrame
from ..exports.overlay import object_colour, objects_layer
from ..exports.segmentation import objects_on
from ..measures.classes import kept_ids
from ..measures.regions import Region, split_objects
from ..media.formats.colour import convert
from ..media.seeking import FrameReader
from ..media.sources import Frame, Size, Source

View = Literal["overlay", "outline", "cutout", "source"]

DRAFT_SIDE = 1280
"""The longer side of a picture while the video plays or is scrubbed."""
_SQUARES, _GREYS = 40, (96, 128)
"""Of the chequerboard behind a cut-out, along the longer side."""


class Pictures:
    def __init__(self, source: Source, segmentation: Segmentation) -> None:
        self._space, self._size = source.survey.space, segmentation.size
        self._reader = FrameReader(source, segmentation.frames, segmentation.times())

    def draw(
        self,
        segmentation: Segmentation,
        frame: int,
        view: View,
        options: ExportOptions,
        *,
        draft: bool,
        answer: np.ndarray | None = None,
    ) -> dict[str, Any]:
        """`answer` is the frame's mask under corrections that the segmentation lacks as yet."""
        size = _shrunk(self._size) if draft else self._size
        if view == "cutout" and options.keep:  # It may name that class.
            segmentation = with_class(segmentation, options.class_name)
        image = self._reader.read(segmentation.frames.index(frame), size)
        masked = MaskedFrame(segmentation, frame)
        ids, mask, new_id = masked.objects, masked.mask, None
        if answer is not None:
            new_id = int(ids.max()) + 1
            ids, mask = _ids_of_answer(answer, masked, new_id), answer
        regions = split_objects(ids) if mask.any() else []

        if view == "cutout":
            keep = kept_ids(options.keep, segmentation.classes)
            if draft or answer is not None or masked.is_blank:
                kept = np.isin(ids, keep) if keep else mask
                alpha = _resized(kept.astype(np.uint8) * 255, size)
            else:
                kept = MaskedFrame(segmentation, frame, keep, Frame(lambda _: image, 0))
                alpha, image = kept.layers(options.choke, options.feather)
            picture = _chequerboard(size)
            picture.paste(Image.fromarray(convert(image, self._space)), mask=Image.fromarray(alpha))
        else:
            picture = Image.fromarray(convert(image, self._space))
            if view != "source" and mask.any():
                _draw_objects(picture, ids, mask, is_filled=view == "overlay")
        objects = [_described(each) | {"isNew": each.id == new_id} for each in regions]
        for each in objects:
            each["quality"] = masked.rating.quality_of(each["id"])
            if not each["isNew"] and (found := masked.class_of(each["id"])):
                each["class"] = str(found)
        return {"picture": _as_url(picture), "objects": objects}


def _ids_of_answer(answer: np.ndarray, masked: MaskedFrame, new_id: int) -> np.ndarray:
    """Pieces that touch an object keep its colour until the shot has its new ids."""
    _, pieces = cv2.connectedComponents(answer.astype(np.uint8))
    touching = answer & np.isin(pieces, pieces[answer & (masked.objects > 0)])
    ids = objects_on(touching, masked.segmentation, masked.index)
    ids[answer & ~touching] = new_id
    return ids


def _draw_objects(
    picture: Image.Image, ids: np.ndarray, mask: np.ndarray, *, is_filled: bool
) -> None:
    """The page adds the labels, which keep their size at any zoom."""
    ids = _resized(ids.view(np.int32), picture.size).view(np.uint32)
    layer = objects_layer(ids, _resized(mask.view(np.uint8), picture.size) > 0, labels=False)
    if not is_filled:
        layer[..., 3] *= layer[..., 3] == 255
    drawn = Image.fromarray(layer)
    picture.paste(drawn, mask=drawn)


def _described(region: Region) -> dict[str, Any]:
    """In source pixels. An id edit names the object by the place that is deepest `inside` it."""
    left, top = region.box[:2]
    depth = cv2.distanceTransform(np.pad(region.pixels, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    row, column = divmod(int(depth.argmax()), region.box.width)
    outlines, _ = cv2.findContours(
        region.pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top)
    )
    return {
        "id": region.id,
        "colour": object_colour(region.id),
        "box": region.box,
        "area": region.area,
        "top": (left + int(np.median(np.flatnonzero(region.pixels[0]))), top),
        "inside": (left + column, top + row),
        "outlines": [each.ravel().tolist() for each in outlines],
    }


def _shrunk(size: Size) -> Size:
    factor = min(1, DRAFT_SIDE / max(size))
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def _resized(values: np.ndarray, size: Size) -> np.ndarray:
    return cv2.resize(values, size, interpolation=cv2.INTER_NEAREST_EXACT)


def _chequerboard(size: Size) -> Image.Image:
    side = max(1, max(size) // _SQUARES)
    columns, rows = (np.arange(length) // side % 2 == 0 for length in size)
    greys = np.where(rows[:, None] ^ columns, *map(np.uint8, _GREYS))
    return Image.fromarray(greys).convert("RGB")


def _as_url(picture: Image.Image) -> str:
    content = BytesIO()
    picture.save(content, "jpeg", quality=92, subsampling=0)  # Outlines are one pixel of colour.
    return f"data:image/jpeg;base64,{b64encode(content.getvalue()).decode()}"
