"""The stages of the best preset that choose, track and outline the objects."""


from ...store.schema import Array
from ..stage import Stage

STAGES = [
    Stage(
        name="tracks",
        reads=("detections", "embeddings", "scores"),
        writes={"x": Array((), "uint8", "")},
        compute=lambda i, s: ({"x": 0} for _ in i.frames),
        skips_idle=True,
    ),
    Stage(
        name="infill",
        reads=("tracks", "scores"),
        writes={"score": Array(("y", "x"), "uint8", "", scale=1 / 63)},
        compute=lambda i, s: ({"score": i.read("scores.score", t)} for t in i.frames),
        skips_idle=True,
        role="scores",
    ),
]
