"""The user's merges, splits, deletions and names, as a table that readers apply to the ids."""

from collections import Counter

import numpy as np

from ....configs.corrections import Box, Delete, IdEdit, Merge, Name, Place, Point, Stroke, names_in
from ....store.schema import Array
from ...stage import Outputs, Stage, StageSettings
from ...stage_inputs import StageInputs
from ...units import WholeVideo
from .selection import marked_pixels

_SLACK = 0.02
"""How far a place may lie from its object, as a share of the picture's diagonal."""


class IdEdits(StageSettings):
    """The ids that the corrections merge, split, delete and name."""


def compute_id_edits(inputs: StageInputs, settings: IdEdits) -> Outputs:
    edits = [each for each in inputs.corrections() if isinstance(each, IdEdit)]
    wanted = _wanted_ids(inputs)
    places = [*edits, *(each.into for each in edits if isinstance(each, Merge))]
    anchored = {place: _id_at(inputs, place) for place in places}
    stored = np.array(sorted({0, *anchored.values()}), np.uint32)
    edited = np.tile(stored, (len(inputs.frames), 1))

    def current(place: Place) -> int:
        return int(edited[place.frame, np.searchsorted(stored, anchored[place])])

    next_id, missed = None, np.zeros(len(edited), bool)
    numbers = {name: number for number, name in names_in(edits).items()}
    categories = np.zeros(edited.shape, np.uint16)
    for position, edit in enumerate(inputs.corrections()):
        if not isinstance(edit, IdEdit):
            continue
        old = current(edit)
        if not old or (isinstance(edit, Merge) and not current(edit.into)):
            missed[edit.frame] = True
        elif isinstance(edit, Name):
            categories[edited == old] = numbers[edit.name]
        elif isinstance(edit, Delete):
            spared = np.isin(stored, [each for each, at in wanted.items() if at > position])
            edited[(edited == old) & ~spared] = 0
        elif isinstance(edit, Merge):
            new = current(edit.into)
            category = categories[edited == new].max() or categories[edited == old].max()
            edited[edited == old] = new
            categories[edited == new] = category
        else:
            next_id = (next_id or _highest_id(inputs)) + 1
            edited[edit.frame :][edited[edit.frame :] == old] = next_id
    for t in inputs.frames:
        yield {
            "stored": stored,
            "edited": edited[t],
            "category": categories[t],
            "missed": missed[t],
        }


def _wanted_ids(inputs: StageInputs) -> dict[int, int]:
    """Those that were picked or painted on after a deletion, each with its last such correction."""
    wanted, follows_deletion = {}, False
    for position, each in enumerate(inputs.corrections()):
        follows_deletion |= isinstance(each, Delete)
        if follows_deletion and isinstance(each, Point | Box | Stroke) and each.kind != "erase":
            ids = inputs.read("objects.id", each.frame)
            marked = ids[marked_pixels(each, ids.shape, inputs.source_box)]
            for number, _ in Counter(marked[marked > 0].tolist()).most_common(1):
                wanted[number] = position
    return wanted


def _id_at(inputs: StageInputs, place: Place) -> int:
    """That of the nearest object, since a rerun may move its outline a little. 0 for none."""
    ids = inputs.read("objects.id", place.frame)
    x, y = inputs.source_box.to_working(np.array([place.x, place.y]), ids.shape) - 0.5
    rows, columns = np.nonzero(ids)
    distances = np.hypot(columns - x, rows - y)
    if distances.min(initial=np.inf) > _SLACK * np.hypot(*ids.shape):
        return 0
    return int(ids[rows, columns][distances.argmin()])


def _highest_id(inputs: StageInputs) -> int:
    if inputs.has("objects.last_id"):
        return int(inputs.stack("objects.last_id", inputs.frames).max())
    return max(int(inputs.read("objects.id", frame).max()) for frame in inputs.frames)


STAGES = [
    Stage(
        name="id_edits",
        version=3,
        settings=IdEdits,
        reads=("objects",),
        # Only so that its id, with which exports are stamped, covers the quality too.
        may_read=("mask_quality",),
        writes={
            "stored": Array(
                ("edit",), "uint32", "0, and the ids that are edited", frames_per_chunk=4096
            ),
            "edited": Array(
                ("edit",), "uint32", "What each becomes, or 0 if deleted", frames_per_chunk=4096
            ),
            "category": Array(
                ("edit",), "uint16", "Its class as in `class_names`, or 0", frames_per_chunk=4096
            ),
            "missed": Array(
                (), "uint8", "1 if an edit in this frame found no object", frames_per_chunk=4096
            ),
        },
        compute=compute_id_edits,
        product=True,
        bytes_per_pixel=0.0001,
        unit=WholeVideo(),
        takes=IdEdit,
    )
]
