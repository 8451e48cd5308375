"""The rounds of training, each of which starts from an earlier one."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from ..tasks import models
from ..tasks.model_settings import Semantics
from ..vision.default.network import feature_maps
from .amending import amend
from .batches import RARE, draw_batch, list_samples
from .clips import UNLABELLED
from .corpus import FEATURES, GENERATED, TEACHER, save_array
from .network import Network, export
from .scenes import draw_traits
from .train import chances, mean_overlap, train


@dataclass(frozen=True)
class Round:
    name: str
    steps: int
    rate: float
    start: "Round | None" = None
    semantic: bool = False
    taught: bool = False
    """Whether it also learns from the clips that the teacher has labelled."""
    on_all: bool = False
    """Whether it also learns from the set-aside clips."""
    stresses_rare: bool = False
    """Whether scenes with `_RARE_TRAITS` are drawn more often."""
    amends: bool = False
    """Whether it only adds some kinds of footage, and keeps its start's other answers."""


_RARE_TRAITS = {"blank", "logo"}

DEFAULT_TRIAL = Round("default-trial", 20_000, 3e-3)
SEMANTIC_TRIAL = Round("semantic-trial", 8000, 2e-3, DEFAULT_TRIAL, semantic=True)
SEMANTIC_ALL = Round("semantic-all", 3000, 1e-3, SEMANTIC_TRIAL, semantic=True, on_all=True)
SEMANTIC_RARE = replace(
    SEMANTIC_ALL,
    name="semantic-rare",
    steps=1000,
    rate=4e-4,
    start=SEMANTIC_ALL,
    stresses_rare=True,
)
SEMANTIC = Round(
    "semantic", 3700, 1.5e-4, SEMANTIC_RARE, semantic=True, taught=True, on_all=True, amends=True
)
STUDENT = Round("student", 9000, 1.5e-3, DEFAULT_TRIAL, taught=True, on_all=True)
STUDENT_RARE = Round(
    "student-rare", 2000, 5e-4, STUDENT, taught=True, on_all=True, stresses_rare=True
)
DEFAULT = Round("default", 3700, 1.5e-4, STUDENT_RARE, taught=True, on_all=True, amends=True)


@dataclass(frozen=True)
class Recipe:
    work: Path
    effort: float = 1
    pretrained: bool = True

    @property
    def samples(self) -> Path:
        return self.work / "samples"

    def trained(self, round_: Round) -> Network:
        """It is read from its checkpoint, as far as that has come."""
        start = round_.start and self.trained(round_.start)
        torch.manual_seed(0)
        network, path = Network(semantic=round_.semantic), self.work / round_.name
        if start:
            network.load_state_dict(start.state_dict(), strict=False)
        elif self.pretrained:
            network.trunk.load_pretrained()
        else:
            network.trunk.randomise()
        if round_.taught:
            self._teach()
        used = list_samples(
            self.samples, semantic=round_.semantic, set_aside={False, round_.on_all}
        )
        if not round_.taught:
            used.pop(UNLABELLED, None)
        if round_.stresses_rare:
            rare = [each for each in used[GENERATED] if draw_traits(int(each.stem)) & _RARE_TRAITS]
            used |= {RARE: rare} if rare else {}
        steps = max(1, round(round_.steps * self.effort))
        if round_.amends:
            amend(network, used, path.with_suffix(".pt"), steps, round_.rate)
        else:
            draw = partial(draw_batch, used, semantic=round_.semantic)
            train(network, draw, path.with_suffix(".pt"), steps, round_.rate)
        if not path.with_suffix(".onnx").exists():
            self._report(network, round_.name)
            export(network, network.example(), path.with_suffix(".onnx"))
        return network

    def describe(self, generated: int) -> None:
        """DINOv2's features of the real samples, and of so many generated ones."""
        describer = models.load_describer(models.pin(Semantics()))
        for path in sorted(self.samples.glob("*/*/*.npz")):
            is_wanted = path.parents[1].name != GENERATED or int(path.stem) < generated
            if is_wanted and not path.with_suffix(FEATURES).exists():
                with np.load(path) as sample:
                    tokens, size = describer.describe(sample["image"]), sample["truth"].shape[::-1]
                save_array(path.with_suffix(FEATURES), feature_maps(tokens, size))

    def _teach(self) -> None:
        teacher = self.trained(SEMANTIC_TRIAL)
        for path in sorted((self.samples / UNLABELLED).glob("*/*.npz")):
            if not path.with_suffix(TEACHER).exists():
                truth = np.rint(254 * chances(teacher, path)).astype(np.uint8)
                save_array(path.with_suffix(TEACHER), truth)

    def _report(self, network: Network, name: str) -> None:
        aside = list_samples(self.samples, semantic=network.semantic, set_aside=[True])
        aside.pop(UNLABELLED, None)
        scores = (f"{kind} {mean_overlap(network, paths):.3f}" for kind, paths in aside.items())
        print(f"{name}, J on samples of the set-aside clips:", ", ".join(scores), flush=True)
