"""Fitting the networks in rounds. Each plays the clicks anew, and so learns from its own errors."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from ...vision.common.cues import Cues
from ...vision.corrections.judging import Judge, Question, as_table
from ...vision.corrections.nodes import Nodes
from ..things import Dice
from .clicks import Target, click_on_errors
from .shots import Shot, read_shots

_ROUNDS, _CLICKS = 4, 6
_MOST_TARGETS = {True: 4, False: 1}
"""Of a real and of a generated shot, in each round."""
_ROWS = {"add": 400, "remove": 400, "keep adding": 30, "keep removing": 30}
"""Kept of each answer."""
_HIDDEN, _STEPS, _BATCH, _DECAY = 24, 3000, 512, 1e-3
_GENERATED_WEIGHT = 0.5


class Rows(NamedTuple):
    names: list[str]
    cues: np.ndarray
    answers: np.ndarray
    weights: np.ndarray
    """By what each row would change the overlap."""


class Recorder(Judge):
    """Notes the true answers. Until a question has a network, it answers nearly rightly."""

    def __init__(
        self, weights: dict[str, Any], target: Target, rows: dict[str, list[Rows]], dice: Dice
    ) -> None:
        super().__init__(weights)
        self._rows, self._dice, self._fitted = rows, dice, set(weights)
        shot = target.shot
        self._shares = {id(shot.nodes[frame]): each for frame, each in target.shares.items()}
        self._weight = (
            min(len(shot.nodes) / len(shot.ids), 4) if shot.is_real else _GENERATED_WEIGHT
        )

    def log_odds(
        self, question: Question, cues: Cues, nodes: Nodes, asked: np.ndarray
    ) -> np.ndarray:
        count, answers = int(asked.sum()), 0.5
        if (shares := self._shares.get(id(nodes))) is not None:
            answers = 1 - shares[asked] if "remov" in question else shares[asked]
            chance = min(1, _ROWS[question] / count)
            kept, names = self._dice.generator.random(count) < chance, sorted(cues)
            weights = self._weight * nodes.areas[asked] / max(nodes.areas @ shares, 15) / chance
            table = as_table(cues, names, count)
            self._rows[question].append(Rows(names, table[kept], answers[kept], weights[kept]))
        if question in self._fitted:
            return super().log_odds(question, cues, nodes, asked)
        if "keep" in question:
            return 6 * cues["changed"] + 2 * answers - 4
        return 8 * answers - 4 - cues["distance"]


def train(folder: Path, file: Path, *, with_set_aside: bool) -> None:
    """It takes minutes, so only the finished file is kept."""
    if file.exists():
        return
    shots = [shot for shot in read_shots(folder) if with_set_aside or not shot.is_set_aside]
    weights: dict[str, Any] = {}
    rows: dict[str, list[Rows]] = defaultdict(list)
    for number in range(_ROUNDS):
        dice, overlaps = Dice([number]), []
        for target in (target for shot in shots for target in draw_targets(shot, dice)):
            judge = Recorder(weights, target, rows, dice)
            clicks = click_on_errors(target, dice.pick(target.showing), judge)
            overlaps.append(list(islice(clicks, _CLICKS)))
        print(f"{file.stem}, round {number + 1}: J by click {np.mean(overlaps, 0).round(3)}")
        weights = {question: fit(each, dice) for question, each in rows.items()}
    file.write_text(json.dumps(weights) + "\n")


def draw_targets(shot: Shot, dice: Dice) -> Iterator[Target]:
    """Some are two objects, since a further click may be meant for one that touches the first."""
    ids = sorted({each for ids in shot.ids.values() for each in np.unique(ids).tolist()} - {0})
    wanted = (
        Target(shot, (each, dice.pick(ids)) if dice.chance(0.25) else (each,))
        for each in dice.generator.permutation(ids).tolist()
    )
    return islice((each for each in wanted if len(each.showing) > 1), _MOST_TARGETS[shot.is_real])


def fit(rows: Sequence[Rows], dice: Dice) -> dict[str, Any]:
    names, *columns = zip(*rows, strict=True)
    cues, answers, weights = (np.concatenate(each).astype(np.float32) for each in columns)
    mean, deviation = cues.mean(axis=0), cues.std(axis=0) + 1e-3
    inputs, targets = torch.from_numpy((cues - mean) / deviation), torch.from_numpy(answers)
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(len(mean), _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 1))
    optimiser = torch.optim.Adam(network.parameters(), 1e-2, weight_decay=_DECAY)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _STEPS)
    chances = weights.astype(float) / weights.sum(dtype=float)
    for batch in dice.generator.choice(len(chances), (_STEPS, _BATCH), p=chances):
        odds = network(inputs[batch])[:, 0]
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(odds, targets[batch]).backward()
        optimiser.step()
        schedule.step()
    first, biases, second, bias = (each.detach().double().numpy() for each in network.parameters())
    first = first / deviation
    hidden, output = np.vstack([first.T, biases - first @ mean]), np.append(second, bias)
    return {
        "cues": names[0],
        "hidden": hidden.round(4).tolist(),
        "output": output.round(4).tolist(),
    }
