"""TIFFs, by the series and axes that tifffile finds in them."""

import logging
from collections.abc import Iterator
from functools import partial, reduce
from math import inf, prod
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import tifffile
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from ..files import File
from .image_file import ImageFile, Page, Picture, UnusableStack, turned

# It logs the damage that we report.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_USUAL_UNITS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("ms", "msec"), 1e-3),
    **{"min": 60, "h": 3600, "hour": 3600},
}
_SECONDS = {
    **_USUAL_UNITS,
    **dict.fromkeys(("ps", "psec", "picosecond"), 1e-12),
    **dict.fromkeys(("ns", "nsec", "nanosecond"), 1e-9),
    **dict.fromkeys(("us", "usec", "μs", "μsec", "microsecond"), 1e-6),
    **{"millisecond": 1e-3, "cs": 0.01, "ds": 0.1, "ks": 1000, "minute": 60, "hr": 3600},
    **dict.fromkeys(("d", "day"), 86_400),
}
_COLOURS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0], [0, 0, 1]], bool)
"""Of further channels in turn, as microscopists show them: green, magenta, cyan and so on."""
_ORIENTATION = 274


class _Frame(NamedTuple):
    series: Any
    pages: np.ndarray
    """(channel, slice): the number in the series of each of its pages."""


class TiffFile(ImageFile):
    """Channels are shown as colours, and slices by their brightest values."""

    def __init__(self, file: BinaryIO, path: File, stream: int = 0) -> None:
        # With its defaults, it would open the other files that this one names.
        options: Any = {"_multifile": False, "is_mmstack": False, "is_ndtiff": False}
        self._file = tiff = tifffile.TiffFile(file, name="stack", offset=0, **options)
        found = [_frames_of(series, path) for series in tiff.series]
        videos = [frames for frames in found if len(frames) > 1]
        # A program that appends page by page makes a series of each.
        alike = [f[0] for f in found if f[0].series.shape == tiff.series[0].shape]
        videos = videos or [alike]
        self.streams, self._frames = len(videos), videos[min(stream, len(videos) - 1)]

        series, pages = self._frames[0]
        self._page = page = series.keyframe
        self.orientation = int(page.tags.valueof(_ORIENTATION, 1))
        width, height = page.imagewidth, page.imagelength
        self.size = (height, width) if self.orientation > 4 else (width, height)
        self.is_deep = page.dtype.char not in "?B" and page.photometric != PHOTOMETRIC.PALETTE
        self._is_cut_short = self._ends_early()
        self.is_stack = len(self._frames) > 1 or self._is_cut_short

        interval, unit = self._stated_interval(tiff.series.index(series))
        singular = unit if unit in _SECONDS else unit.removesuffix("s")
        self.unknown_unit = "" if singular in _SECONDS else unit
        seconds = interval * _SECONDS.get(singular, 0)
        self._interval = seconds if 0 < seconds < inf else None
        is_usual = unit in _USUAL_UNITS or _SECONDS.get(singular) == 1
        differences = {"one series": len(videos) > 1, "merged": pages.size > 1, unit: not is_usual}
        self.corrections = tuple(name for name, differs in differences.items() if differs)

    def picture(self) -> Picture:
        return self._read(self._frames[0])

    def length(self) -> int:
        return len(self._frames)

    def pages(self) -> Iterator[Page]:
        yield from (Page(partial(self._read, frame), self._interval) for frame in self._frames)
        if self._is_cut_short:
            raise EOFError

    def _read(self, frame: _Frame) -> Picture:
        channels = [
            reduce(np.maximum, (self._stored(frame.series, int(page)) for page in slices))
            for slices in frame.pages
        ]
        values, alpha = self._shown(channels[0])
        if len(channels) > 1:
            layers = (np.atleast_3d(self._shown(each).values) for each in channels)
            colours = np.resize(_COLOURS, (len(channels), 3))
            values, alpha = reduce(np.maximum, map(np.multiply, layers, colours)), None
        turn = partial(turned, orientation=self.orientation)
        return Picture(turn(values), None if alpha is None else turn(alpha))

    def _stored(self, series: Any, index: int) -> np.ndarray:
        """One page, as (y, x, sample)."""
        page = series.keyframe
        if series.is_truncated:  # All lie behind one header, as ImageJ saves more than 4 GB.
            self._file.filehandle.seek(series.dataoffset + index * page.nbytes)
            values = self._file.filehandle.read_array(
                self._file.byteorder + page.dtype.char, page.size
            )
        elif (own := series.pages[index]) is None:
            raise EOFError("a page is missing")
        else:
            values = own.asarray(maxworkers=1)
        values = values.reshape(page.shape)
        return np.moveaxis(values, 0, 2) if page.axes == "SYX" else np.atleast_3d(values)

    def _shown(self, values: np.ndarray) -> Picture:
        page, alpha = self._page, None
        if set(page.extrasamples[-1:]) & {EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA}:
            alpha = values[..., -1]
        if page.photometric == PHOTOMETRIC.PALETTE:
            return Picture((page.colormap.T >> 8).astype(np.uint8).take(values[..., 0], 0), alpha)
        if page.photometric == PHOTOMETRIC.SEPARATED and not self.is_deep:
            inks = Image.frombytes("CMYK", values.shape[1::-1], values[..., :4].tobytes())
            return Picture(np.array(inks.convert("RGB")), alpha)
        if not self.is_deep:
            values = values.astype(np.uint8) * np.uint8(255 // (2**page.bitspersample - 1))
            values = ~values if page.photometric == PHOTOMETRIC.MINISWHITE else values
        return Picture(values[..., :3] if values.shape[2] >= 3 else values[..., 0], alpha)

    def _ends_early(self) -> bool:
        """Whether pages are missing. tifffile then gives those that are there, as all."""
        tiff, series = self._file, self._frames[0].series
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        points_on = tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize)
        stated = (tiff.imagej_metadata or {}).get("images", 0)
        return points_on or stated > series.size // series.keyframe.size > len(tiff.series) - 1

    def _stated_interval(self, series: int) -> tuple[float, str]:
        """With its unit, in lower case. 0 if there is none."""
        fields: dict[str, Any] = self._file.imagej_metadata or {}
        interval, unit = fields.get("finterval"), fields.get("tunit")
        if self._file.series[series].kind == "ome":
            images = tifffile.xml2dict(self._file.ome_metadata or "")["OME"]["Image"]
            fields = (images[series] if isinstance(images, list) else images)["Pixels"]
            interval, unit = fields.get("TimeIncrement"), fields.get("TimeIncrementUnit")
        if not isinstance(interval, int | float):
            rate = fields.get("fps")
            return 1 / rate if rate and isinstance(rate, int | float) else 0, "s"
        return interval, str(unit or "s").replace("\\u00B5", "µ").casefold()


def _frames_of(series: Any, path: File) -> list[_Frame]:
    """Time is the axis of that name, or else the longest: ImageJ often calls frames slices."""
    count, page = series.size // series.keyframe.size, series.keyframe
    leading = next((n for n in range(series.ndim) if prod(series.shape[:n]) == count), None)
    if leading is None or page.imagedepth > 1:
        raise UnusableStack(
            f"{path}: its pages are volumes. Save it with one picture on each page."
        )
    axes, pages = series.axes[:leading], np.arange(count).reshape(series.shape[:leading])
    if not axes:
        return [_Frame(series, pages.reshape(1, 1))]
    time = axes.index("T") if "T" in axes else int(np.argmax(pages.shape))
    others = [axis for axis in range(leading) if axis != time and pages.shape[axis] > 1]
    slices = [axis for axis in others if axes[axis] == "Z"]
    channels = [axis for axis in others if axes[axis] != "Z"]
    if len(channels) > 1 or any(axes[axis] not in "CQ" for axis in channels):
        sizes = ", ".join(map("{}={}".format, axes, pages.shape))
        raise UnusableStack(
            f"{path}: has more axes than time, channels and slices ({sizes}). "
            "Save each position as a file of its own."
        )
    pages = np.moveaxis(pages, [time, *channels, *slices], range(1 + len(others)))
    shape = prod(pages.shape[1 : 1 + len(channels)]), -1
    return [_Frame(series, each.reshape(shape)) for each in pages]
