"""The ids of `objects` where the user says how many animals each arena holds."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from ....media.area import check_region, draw, shape_of
from ....vision import tracking
from ...named_files import identify_file
from ...stage_inputs import StageInputs


class Arena(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    count: int = Field(ge=1, le=256)
    region: Annotated[tuple[int, ...] | str, AfterValidator(check_region)] | None = None
    """As one of `frames.roi`. None is the whole picture."""
    content: str | None = None
    """The hash of a region's picture, which a run fills in."""

    def pinned(self) -> "Arena":
        if not isinstance(self.region, str):
            return self
        path, content = identify_file(self.region, "--zone")
        return self.model_copy(update={"region": path, "content": content})


def count_animals(
    inputs: StageInputs,
    arenas: tuple[Arena, ...],
    cells: list["tracking.cells.Cells"],
    earlier: list[np.ndarray],
) -> list[np.ndarray]:
    """Each cell's id. They count through the arenas, and a cell in two belongs to the first."""
    ids, offset = [np.zeros(len(each), np.uint32) for each in cells], 0
    free = [np.ones(len(each), bool) for each in cells]
    for arena in arenas:
        area = _area(inputs, arena)
        inside = [own & each.within(area) for own, each in zip(free, cells, strict=True)]
        known = [
            np.where((offset < e) & (e <= offset + arena.count), e - offset, 0) for e in earlier
        ]
        numbers = tracking.counting.count_ids(cells, inside, arena.count, known)
        for own, left, taken, found in zip(ids, free, inside, numbers, strict=True):
            own[found > 0], left[taken] = found[found > 0] + offset, False
        offset += arena.count
    return ids


def _area(inputs: StageInputs, arena: Arena) -> np.ndarray:
    if arena.region is None:
        return np.ones((1, 1), bool)
    if arena.content:
        identify_file(f"{arena.region}@{arena.content}", "--zone")
    return draw([shape_of(arena.region)], inputs.source_size)[inputs.source_box.slices]
