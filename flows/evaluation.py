"""Orders for a benchmark: one for each sequence, and in a sweep for each point of the grid."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from ..media.sources import Source
from ..scoring.dataset import Dataset
from ..scoring.scores import score_sequence
from ..store.store import Store
from .orders import Order, Request, place_order


def evaluation_orders(
    dataset: Dataset, request: Request, store: Store, *, first_mask: bool
) -> list[Order]:
    """Segment each sequence into `request.out`, and score the files written."""
    assert isinstance(request.out, Path)
    orders = []
    for sequence in dataset.sequences:
        source = Source(sequence.name, sequence.images[0].parent, sequence.images)
        given = dict([sequence.first_mask()]) if first_mask else {}
        order = place_order(source, replace(request, given=given, until="masks"), store)
        masks = request.out.absolute() / "masks"
        order.inspection = partial(score_sequence, sequence, masks, first_mask=first_mask)
        orders.append(order)
    return orders


def scoring_orders(
    dataset: Dataset, predictions: Path, store: Store, *, first_mask: bool
) -> list[Order]:
    """Score masks that are there already."""
    orders = []
    for sequence in dataset.sequences:
        order = Order(sequence.name, store)
        order.tally.length = len(sequence.images)
        order.inspection = partial(
            score_sequence, sequence, predictions.absolute(), first_mask=first_mask
        )
        orders.append(order)
    return orders
