"""The small networks that weigh a superpixel's cues. `training/corrections` fits their weights."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np

from ..common.cues import Cues
from .nodes import Nodes

Question = Literal["add", "remove", "keep adding", "keep removing"]
"""Whether a superpixel is part of a flaw: in the frame of the click, and in the frames beyond."""


class Judge:
    def __init__(self, weights: Mapping[str, Mapping[str, Any]]) -> None:
        """By question: the names of its `cues`, and a `hidden` and an `output` layer, bias last."""
        self._networks = {
            question: (
                each["cues"],
                *(np.array(each[name], np.float32) for name in ("hidden", "output")),
            )
            for question, each in weights.items()
        }

    def log_odds(
        self, question: Question, cues: Cues, nodes: Nodes, asked: np.ndarray
    ) -> np.ndarray:
        """Of a yes, for the `asked` superpixels. A cue has a value for each, or one for all."""
        names, hidden, output = self._networks[question]
        table = as_table(cues, names, int(asked.sum()))
        return np.maximum(table @ hidden[:-1] + hidden[-1], 0) @ output[:-1] + output[-1]


def as_table(cues: Cues, names: Iterable[str], rows: int) -> np.ndarray:
    return np.array([np.broadcast_to(cues[name], rows) for name in names], np.float32).T
