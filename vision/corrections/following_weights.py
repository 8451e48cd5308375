"""The weights of the cues in `following`, with their bias. From `benchmarks/fit_corrections.py`."""

FROM_MASK = (
    {
        "flow": -0.45,
        "history": 1.34,
        "gap": -0.63,
        "moving": 1.29,
        "moving_at_first": -0.2,
        "moving_agreed": 0.58,
        "moving_nearby": 1.21,
        "own_blob": -1.63,
        "own_blob_gap": 1.78,
        "rival_blob": -2.22,
        "foreign": -3.14,
        "missed": 1.5,
        "belief": 0.57,
        "other_motion": -0.7,
        "unlike_own": -1.63,
        "unlike_scene": 0.95,
        "like_first": 0.9,
        "unchanged": -0.72,
        "unchanged_and_still": 1.59,
    },
    1.35,
)
"""A true mask shows what is not the object too, so more of the first frame is trusted."""

FROM_GUESS = (
    {
        "history": 1.24,
        "gap": -0.07,
        "moving": 1.73,
        "moving_at_first": 0.41,
        "own_blob": -3.14,
        "own_blob_agreed": 1.02,
        "own_blob_gap": 0.91,
        "own_blob_motion": 0.83,
        "belief_agreed": 0.53,
        "rival": -0.4,
        "rival_blob": -2.42,
        "missed": 1.28,
        "belief": 0.43,
        "still_part": 0.99,
        "other_motion": -1.21,
        "unlike_own": -1.17,
        "unlike_scene": 0.67,
        "like_first": 0.59,
        "unchanged": -0.84,
        "unchanged_and_still": 2.12,
        "left_behind": -2,
    },
    1.61,
)
"""After a click or a box. `left_behind` is set by hand, and the bias is lowered a little."""
