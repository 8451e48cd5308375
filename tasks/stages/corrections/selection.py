"""The stages that apply the user's points, boxes, strokes and masks to the default's result."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache, partial
from math import prod

import numpy as np

from ....configs.corrections import Box, Correction, Mark, Mask, Not, Point, Stroke, picks
from ....configs.load import read_fitted
from ....media import area
from ....store.schema import Array
from ....vision import common, default
from ....vision import corrections as correcting
from ...stage import Outputs, Stage, StageSettings
from ...stage_inputs import StageInputs
from ...units import BLOCK, CORRECTED_SHOTS, Windows, overlap
from ..common.labels import superpixel_count
from ..default.consensus import Outline
from ..default.looks import camera_shifts, read_graphs

_CACHED_BLOCKS = 16
_STEADYING_REACH = 2


class Selection(StageSettings):
    """What the corrections pick and remove, followed through their shot."""


class Redrawing(StageSettings):
    """The outline of that, pixel by pixel, with the settings of `outline`."""


@cache
def load_judge() -> "correcting.judging.Judge":
    return correcting.judging.Judge(read_fitted("mending"))


class ShotReader:
    """Reads frames as `Nodes`, a block at a time, and lays the user's marks on them."""

    def __init__(self, inputs: StageInputs, *, is_outlined: bool = False) -> None:
        """If the result `is_outlined` by a model, the marks act on the scores that this gave."""
        self._inputs, self._count = inputs, superpixel_count(inputs)
        self._is_outlined = is_outlined
        self._automatic = "scores.score" if is_outlined else "subtraction.score"
        self._block = lru_cache(_CACHED_BLOCKS)(self._read_block)

    def nodes(self, frame: int) -> "correcting.nodes.Nodes":
        return self._block(frame - frame % BLOCK)[frame]

    def moving(self, frame: int) -> np.ndarray:
        """The superpixels of the automatic result."""
        read = self._inputs.read
        if not self._is_sharp(frame):
            return read("consensus.score", frame) > 0.5
        return self._under(read(self._automatic, frame) > 0.5, frame)

    def marks(self, corrections: Iterable[Correction]) -> list["correcting.selection.Mark"]:
        """Those of the context's active frames."""
        marks, inputs = [], self._inputs
        for each in corrections:
            is_here = each.frame in inputs.context and not inputs.is_idle(each.frame)
            if isinstance(each, Mark | Mask) and is_here:
                covered = self._under(self._pixels(each), each.frame)
                covered &= self.nodes(each.frame).areas > 0
                marks.append(correcting.selection.Mark(each.frame, each.kind, covered))
        return marks

    def redraw(
        self, frame: int, selected: np.ndarray, corrections: list[Correction], outline: Outline
    ) -> np.ndarray:
        """The (y, x) score of a frame's `selected` superpixels, under its shot's corrections."""
        if frame in self._given:
            return self._given[frame].astype(np.float32)
        read = self._inputs.read
        labels = read("superpixels.labels", frame)
        score = correcting.redrawing.redraw(
            read(self._automatic, frame),
            labels,
            self.moving(frame),
            selected,
            partial(
                default.outline.refine_outline,
                image=read("frames.image", frame),
                band=outline.band,
                colour_sigma=outline.colour_sigma,
            ),
            picked=any(map(picks, corrections)),
            is_sharp=self._is_sharp(frame),
        )
        own = [each for each in corrections if each.frame == frame]
        for index, each in enumerate(own):
            if isinstance(each, Stroke):
                pixels, paints = self._pixels(each), each.kind == "paint"
                if any(isinstance(later, Point | Box | Not) for later in own[index:]):
                    pixels &= ~(self._under(pixels, frame) & (selected != paints))[labels]
                score = np.where(pixels, np.float32(paints), score)
        return score

    def _is_sharp(self, frame: int) -> bool:
        """Whether the automatic outline is better than one that is drawn from superpixels."""
        return self._is_outlined or bool(self._inputs.read("subtraction.used", frame))

    def _under(self, pixels: np.ndarray, frame: int) -> np.ndarray:
        labels = self._inputs.read("superpixels.labels", frame)
        return correcting.redrawing.covered_superpixels(pixels, labels, self._count)

    def _pixels(self, mark: Mark | Mask) -> np.ndarray:
        """(y, x) bool at working size."""
        if isinstance(mark, Mask):
            return self._given[mark.frame]
        return marked_pixels(mark, self._shape, self._inputs.source_box)

    @cached_property
    def _given(self) -> dict[int, np.ndarray]:
        return self._inputs.given()

    @cached_property
    def _shape(self) -> tuple[int, ...]:
        return self._inputs.read("superpixels.labels", self._inputs.frames.start).shape

    def _read_block(self, start: int) -> dict[int, "correcting.nodes.Nodes"]:
        inputs = self._inputs
        block = overlap(range(start, start + BLOCK), inputs.context)
        side = np.sqrt(prod(self._shape) / self._count, dtype=np.float32)
        return {
            frame: correcting.nodes.Nodes(
                **vars(graph),
                on_border=inputs.read("looks.on_border", frame) > 0,
                shifts=inputs.read("looks.shift", frame) / side,
                camera=(camera_shifts(inputs, frame) / side).astype(np.float32),
                belief=inputs.read("consensus.belief", frame),
                moving=self.moving(frame),
                has_background=bool(inputs.read("subtraction.used", frame)),
            )
            for frame, graph in zip(block, read_graphs(inputs, block), strict=True)
        }


def marked_pixels(mark: Mark, shape: tuple[int, ...], box: area.Box) -> np.ndarray:
    """(y, x) bool, for frames of that shape which show the source's `box`."""
    place = partial(box.to_working, shape=shape)
    if isinstance(mark, Stroke):
        radius = mark.radius * shape[1] / box.width
        return correcting.redrawing.stroke_mask(place(np.array(mark.path)), radius, shape)
    corner = np.array([mark.x, mark.y])
    size = (mark.width, mark.height) if isinstance(mark, Box) else (0, 0)
    (left, top), (right, bottom) = np.floor(place(np.array([corner, corner + size]))).astype(int)
    pixels = np.zeros(shape, bool)
    pixels[max(top, 0) : max(bottom + 1, 0), max(left, 0) : max(right + 1, 0)] = True
    return pixels


def compute_selection(inputs: StageInputs, settings: Selection) -> Outputs:
    if not (corrections := inputs.corrections(inputs.frames.start)):
        yield from ({"score": inputs.read("consensus.score", frame)} for frame in inputs.frames)
        return
    reader = ShotReader(inputs)
    marks, picked = reader.marks(corrections), any(map(picks, corrections))
    active = [frame for frame in inputs.frames if not inputs.is_idle(frame)]
    selection = correcting.selection.select(
        reader.nodes, active, marks, load_judge(), picked=picked
    )
    nothing = np.zeros(superpixel_count(inputs), bool)
    for frame in inputs.frames:
        labels = (
            nothing.copy()
            if selection.picked or frame in selection.changed or inputs.is_idle(frame)
            else reader.moving(frame)
        )
        labels[selection.changed.get(frame, [])] = True
        yield {"score": labels}


def compute_redrawing(inputs: StageInputs, settings: Redrawing) -> Outputs:
    reader, outline = ShotReader(inputs), Outline(**inputs.settings_of("outline"))

    @lru_cache(BLOCK)
    def drawn(frame: int) -> np.ndarray:
        selected = inputs.read("selection.score", frame) > 0.5
        return reader.redraw(frame, selected, inputs.corrections(frame), outline)

    def path(frame: int, flow: str, step: int) -> Iterator["common.steadying.Neighbour"]:
        for other in range(frame + step, frame + step * (1 + _STEADYING_REACH), step):
            if other not in inputs.context:
                return
            image = inputs.read("frames.image", other)
            yield common.steadying.Neighbour(inputs.read(flow, other - step), image, drawn(other))

    for frame in inputs.frames:
        if not (corrections := inputs.corrections(frame)):
            yield {"score": inputs.read("subtraction.score", frame)}
            continue
        # A marked frame stays as the user saw it, and a background has a sharper outline.
        is_final = any(each.frame == frame for each in corrections)
        is_final |= bool(inputs.read("subtraction.used", frame))
        if is_final or not any(map(picks, corrections)):
            yield {"score": drawn(frame)}
            continue
        paths = path(frame, "flow.forward", 1), path(frame, "flow.backward", -1)
        image = inputs.read("frames.image", frame)
        yield {"score": correcting.redrawing.steady_outline(drawn(frame), image, paths)}


_AUTOMATIC = ("superpixels", "consensus", "subtraction", "shots", "given")

STAGES = [
    Stage(
        name="selection",
        version=5,
        settings=Selection,
        reads=(*_AUTOMATIC, "looks", "camera"),
        writes={"score": Array(("superpixel",), "uint8", "1 on objects, 0 elsewhere", scale=1)},
        compute=compute_selection,
        within_shot=True,
        skips_idle=True,
        unit=CORRECTED_SHOTS,
        takes=Mark | Mask,
        corrects="consensus",
    ),
    Stage(
        name="redrawing",
        version=3,
        settings=Redrawing,
        reads=(*_AUTOMATIC, "frames", "flow", "outline", "selection"),
        writes={"score": Array(("y", "x"), "uint8", "Foreground score, 0 to 1", scale=1 / 31)},
        compute=compute_redrawing,
        within_shot=True,
        skips_idle=True,
        unit=Windows(8 * BLOCK, _STEADYING_REACH),
        role="scores",
        takes=Mark | Mask,
        corrects="subtraction",
    ),
]
