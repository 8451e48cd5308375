"""What each built-in array looks like when its stage works."""

from dataclasses import dataclass

from .drawing import Scale

UNIT: Scale = (0, 1)


@dataclass(frozen=True)
class Guide:
    expected: str
    scale: Scale = UNIT
    """Where it is drawn as a heat map."""


GUIDES = {
    "flow.forward": Guide(
        "What moves should differ in colour from the scene. Blotches on plain areas are normal."
    ),
    "superpixels.labels": Guide(
        "Borders should follow the objects' outlines, and be a grid elsewhere."
    ),
    "evidence.score": Guide("Should be bright on what moves now, with soft edges."),
    "consensus.belief": Guide(
        "Should be yellow on what moves now, and blue on the scene. Ragged edges are normal.",
        (-1, 1),
    ),
    "consensus.score": Guide("Should be bright on whole objects, with stepped edges."),
    "outline.score": Guide("Should be the same objects, with edges that follow the picture."),
    "subtraction.score": Guide(
        "Should add objects at rest if the camera is fixed, and else repeat the panel before."
    ),
    "selection.score": Guide("Should be bright on what the corrections keep, with stepped edges."),
    "redrawing.score": Guide("Should be the same objects, with edges that follow the picture."),
    "tracks.score": Guide("Should be whole objects in keyframes, and empty in the other frames."),
    "infill.score": Guide("Should be whole objects with sharp edges, still parts included."),
    "touch_up.score": Guide("Should be the same, but for what the strokes add and erase."),
    "edges.strength": Guide("Should be bright lines on outlines, whether they move or not."),
    "saliency.score": Guide("Should be brightest on what moves now. Holes and a halo are normal."),
    "diffusion.score": Guide("Should be above 0.5 on whole objects, and below it on the scene."),
    "focus.score": Guide("Should be the same objects, with finer outlines."),
    "inside.location": Guide("Should be bright within what moves now. Dark frames are normal."),
    "graphcut.score": Guide("Should be bright on whole objects, with stepped edges."),
    "masks.score": Guide("Should be above 0.5 on the objects. The mask is cut there."),
    "masks.mask": Guide("Should cover what moves, and nothing else."),
    "objects.id": Guide("Each object should keep one colour and number, which --keep takes."),
}
