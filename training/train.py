"""Training one network, on the processor or a GPU. A killed run goes on from its checkpoint."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..scoring.dataset import VOID
from ..tasks.devices import has_bfloat16
from .batches import Batch, read_sample, stack
from .corpus import whole_file
from .muon import Muon
from .network import Network
from .things import Dice

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

_BATCH = 12
_CHECKPOINT_EVERY = 250
_WEIGHT_DECAY = 0.1
_FEATURE_DROPOUT = 0.2


def train(
    network: nn.Module,
    draw: Callable[[Dice, int], Batch],
    checkpoint: Path,
    steps: int,
    rate: float,
    slack: float = 20,
    *,
    keeps_norms: bool = False,
) -> None:
    """`draw` gives a batch of some size. Errors of about `slack` pixels count little.

    The rate warms up, holds, and falls to zero over the last 60% of the steps.
    With `keeps_norms`, the batch norms keep their statistics.
    """
    network.to(DEVICE, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
    first = 0
    weights = [each for each in network.parameters() if each.requires_grad]
    kernels = [each for each in weights if each.ndim > 1 and min(each.shape[:2]) >= 16]
    optimisers = [
        Muon(kernels, _WEIGHT_DECAY),
        torch.optim.AdamW([w for w in weights if all(w is not k for k in kernels)], weight_decay=0),
    ]
    parts = [network, *optimisers]
    if checkpoint.exists():
        first, *states = torch.load(checkpoint, DEVICE)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    losses = []
    for step in range(first, steps):
        torch.manual_seed(step)
        inputs, truth = draw(Dice([steps, step]), _BATCH)
        loss = _loss(predict(network.train(not keeps_norms), inputs), truth.to(DEVICE), slack)
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(weights, 2)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min(
                (step + 1) / 60, 1, (1 - step / steps) / 0.6
            )
            with torch.autocast(DEVICE, torch.bfloat16, has_bfloat16(DEVICE)):
                optimiser.step()
        losses.append(loss.item())
        if (step + 1) % _CHECKPOINT_EVERY == 0 or step + 1 == steps:
            with whole_file(checkpoint) as file:
                torch.save([step + 1, *(part.state_dict() for part in parts)], file)
            print(f"{checkpoint.stem}, step {step + 1}: loss {np.mean(losses):.3f}", flush=True)
            losses.clear()


def predict(network: nn.Module, inputs: Mapping[str, Tensor]) -> Tensor:
    """Log-odds, (batch, 1, y, x)."""
    is_narrow = has_bfloat16(DEVICE)
    dtype = torch.bfloat16 if is_narrow else torch.float32
    inputs = {name: values.to(DEVICE, dtype) for name, values in inputs.items()}
    if network.training and "features" in inputs:
        inputs["features"] = functional.dropout2d(inputs["features"], _FEATURE_DROPOUT)
    with torch.autocast(DEVICE, torch.bfloat16, is_narrow):
        return network(**inputs).float()


@torch.inference_mode()
def chances(network: Network, path: Path) -> np.ndarray:
    """That each pixel of a sample moves, (y, x)."""
    inputs, _ = stack([read_sample(path, network.semantic)])
    return predict(network.eval(), inputs).sigmoid()[0, 0].cpu().numpy()


def mean_overlap(network: Network, paths: Sequence[Path]) -> float:
    """Intersection over union, averaged over samples. It is 1 where both masks are empty."""
    overlaps = []
    for path in paths:
        truth = read_sample(path, network.semantic)["truth"]
        found, true = (each[truth != VOID] for each in (chances(network, path) > 0.5, truth > 127))
        overlaps.append((found & true).sum() / either if (either := (found | true).sum()) else 1)
    return float(np.mean(overlaps))


def _loss(log_odds: Tensor, truth: Tensor, slack: float) -> Tensor:
    """Cross entropy, and a soft intersection over union by which small objects count as much."""
    counts, truth = truth != VOID, truth / 254
    entropy = functional.binary_cross_entropy_with_logits(log_odds, truth, counts.float())
    found, truth = log_odds.sigmoid() * counts, truth * counts
    both, total = (each.sum(dim=(1, 2, 3)) for each in (found * truth, found + truth))
    return 3 * entropy + (1 - (both + slack) / (total - both + slack)).mean()
