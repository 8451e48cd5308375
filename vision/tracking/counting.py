"""Ids for a known number of animals of about one size, which never leave their arena.

In each frame, one assignment places all of them in the blobs. A blob with several is divided as a
mixture of Gaussians that keep the animals' shapes. Lengths are in cells, and y comes first.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ..common import blobs
from .blobs import members_by_label
from .cells import Cells
from .encounters import untangle

_ROOM = 6
"""What a blob that has room for an animal is worth, in squared body sizes of distance."""
_BLOB = 20
"""The same for a blob's first animal. It is more, so that none is left over while two share one."""
_HIDDEN = 5
"""The cost of being in no blob."""
_LEAST_SHARE = 0.25
"""Of an animal's usual area. A smaller blob is a loose part, or noise."""
_ROUNDS = 5
_STAYING = 0.15
"""The weight of where an animal was expected, against that of its cells."""


@dataclass(frozen=True)
class _Animal:
    centre: np.ndarray
    velocity: np.ndarray
    spread: np.ndarray
    """The covariance of its cells."""
    area: float
    unseen: int = 0

    @classmethod
    def of(cls, place: np.ndarray) -> "_Animal":
        return cls(place.mean(axis=0), np.zeros(2), _covariance(place), len(place))

    @property
    def expected(self) -> np.ndarray:
        return self.centre + self.velocity

    def seen(self, place: np.ndarray, *, alone: bool) -> "_Animal":
        if not len(place):
            return replace(
                self, centre=self.expected, velocity=0.7 * self.velocity, unseen=self.unseen + 1
            )
        centre, spread = place.mean(axis=0), _covariance(place)
        step = (centre - self.centre) * (not self.unseen)
        velocity = self.velocity + (0.6 if alone else 0.25) * (step - self.velocity)
        if not alone:
            return _Animal(centre, velocity, _turned_like(self.spread, spread), self.area)
        return _Animal(centre, velocity, spread, self.area + 0.1 * (len(place) - self.area))


Herd = list[_Animal | None]
"""None for one that has not been seen yet."""


def count_ids(
    cells: Sequence[Cells], inside: Sequence[np.ndarray], count: int, earlier: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """For each frame, its cells' numbers from 1 to `count`, or 0. Only those `inside` get one.

    The first frames have the numbers `earlier` already.
    """
    found = [_blobs(each, own) for each, own in zip(cells, inside, strict=True)]
    totals = [sum(sorted(map(len, each))[-count:]) for each in found if each]
    usual = float(np.quantile(totals or [1], 0.75)) / count
    herd: Herd = [None] * count
    for frame, numbers in zip(cells, earlier, strict=False):
        herd = _updated(herd, frame, numbers, found=_blobs(frame, numbers > 0))
    labels = list(earlier)
    if not any(herd):  # They are told apart best where most of them are alone.
        alone = [min(count, sum(len(b) > usual / 2 for b in each)) for each in found]
        first = len(earlier) + int(np.argmax(alone[len(earlier) :]))
        back = range(first, len(earlier) - 1, -1)
        labels += _follow(herd, [cells[t] for t in back], [found[t] for t in back], usual)[::-1]
        for index in range(max(first - 3, len(earlier)), first + 1):
            herd = _updated(herd, cells[index], labels[index], found[index])
    labels += _follow(herd, cells[len(labels) :], found[len(labels) :], usual)
    return untangle(cells, labels, found, count, len(earlier))


def _blobs(cells: Cells, inside: np.ndarray) -> list[np.ndarray]:
    """Each as the indices of its cells."""
    if not inside.any():
        return []
    return list(members_by_label(blobs.label(cells.picture(inside))[*cells.place.T]).values())


def _follow(
    herd: Herd, cells: Sequence[Cells], found: Sequence[list[np.ndarray]], usual: float
) -> list[np.ndarray]:
    labels = []
    for frame, own in zip(cells, found, strict=True):
        numbers = np.zeros(len(frame), np.uint32)
        places = [frame.place[members].astype(float) for members in own]
        for home, present in _assign(herd, places, usual).items():
            animals = [herd[each] for each in present]
            numbers[own[home]] = 1 + np.take(present, _divide(animals, places[home]))
        herd = _updated(herd, frame, numbers, own)
        labels.append(_with_loose_parts(frame, numbers, own, usual))
    return labels


def _assign(herd: Herd, places: Sequence[np.ndarray], usual: float) -> dict[int, list[int]]:
    """By blob, the animals in it."""
    homes = [index for index, place in enumerate(places) if len(place) >= _LEAST_SHARE * usual]
    if not homes:
        return {}
    areas = np.array([len(places[home]) for home in homes])
    costs = np.array([_costs(animal, [places[h] for h in homes], usual) for animal in herd])
    # Each further animal in a blob is worth as much as the area that is left for it.
    slots = [
        (at, rank)
        for at, area in enumerate(areas)
        for rank in range(min(len(herd), int(area / usual) + 3))
    ]
    columns, ranks = np.array(slots).T
    room = np.clip((areas[columns] / usual - 0.7 * ranks) / 0.6, 0, 1)
    table = costs[:, columns] - np.where(ranks, _ROOM, _BLOB) * room + 0.5 * ranks
    unknown = np.array([animal is None for animal in herd])
    table[unknown] += 2 * _HIDDEN * (room < 1)  # A new one needs a place of its own.
    hidden = np.full((len(herd), len(herd)), _HIDDEN)
    present: dict[int, list[int]] = {}
    for animal, slot in zip(*linear_sum_assignment(np.hstack([table, hidden])), strict=True):
        if slot < len(slots):
            present.setdefault(homes[columns[slot]], []).append(int(animal))
    return present


def _costs(animal: _Animal | None, places: Sequence[np.ndarray], usual: float) -> np.ndarray:
    """Of being in each blob. A far jump costs little more than a near one: it cannot have left."""
    if animal is None:
        return np.full(len(places), _HIDDEN)
    areas = np.array([len(place) for place in places])
    nearest = np.array([cdist([animal.expected], place).min() for place in places])
    middles = cdist([animal.expected], [place.mean(axis=0) for place in places])[0]
    distances = nearest + 0.3 * middles * np.minimum(animal.area / areas, 1) ** 2
    reach = np.sqrt(usual) * (1 + 0.3 * animal.unseen) + np.hypot(*animal.velocity)
    return (
        2.5 * np.log1p(2 * (distances / reach) ** 2)
        + np.log(np.minimum(areas / animal.area, 1)) ** 2
    )


def _divide(animals: Sequence[_Animal | None], place: np.ndarray) -> np.ndarray:
    """Each cell's index among the animals."""
    if len(animals) == 1:
        return np.zeros(len(place), int)
    whole = _covariance(place)
    along = np.argsort(place @ np.linalg.eigh(whole)[1][:, 1], kind="stable")
    guesses = (
        _Animal.of(place[part])
        for part in np.array_split(np.resize(along, max(len(along), len(animals))), len(animals))
    )
    known = [animal or guess for animal, guess in zip(animals, guesses, strict=True)]
    expected = np.array([each.expected for each in known])
    expected = place[cdist(expected, place).argmin(axis=1)] / 2 + expected / 2
    centres, spreads = expected, np.array([each.spread for each in known])
    shares = np.empty(0)
    for _ in range(_ROUNDS):
        offsets = place - centres[:, None]
        squares = np.einsum("aci,aij,acj->ac", offsets, np.linalg.inv(spreads), offsets)
        shares = (1 + squares / 6) ** -4
        shares /= shares.sum(axis=0)
        weights = shares / shares.sum(axis=1, keepdims=True)
        centres = (1 - _STAYING) * weights @ place + _STAYING * expected
        found = np.einsum("ac,aci,acj->aij", weights, offsets, offsets)
        spreads = np.array([_turned_like(a.spread, f) for a, f in zip(known, found, strict=True)])
    return shares.argmax(axis=0)


def _updated(herd: Herd, cells: Cells, numbers: np.ndarray, found: Sequence[np.ndarray]) -> Herd:
    shared = {n for own in found if np.ptp(numbers[own]) for n in np.unique(numbers[own]).tolist()}
    updated: Herd = []
    for number, animal in enumerate(herd, 1):
        place = cells.place[numbers == number].astype(float)
        if animal:
            updated.append(animal.seen(place, alone=number not in shared))
        else:
            updated.append(_Animal.of(place) if len(place) else None)
    return updated


def _with_loose_parts(
    cells: Cells, numbers: np.ndarray, found: Sequence[np.ndarray], usual: float
) -> np.ndarray:
    """A tail or a leg joins the animal beside it."""
    taken, joined = np.flatnonzero(numbers), numbers.copy()
    for members in (own for own in found if len(taken) and not numbers[own[0]]):
        distances = cdist(cells.place[members[:: len(members) // 16 + 1]], cells.place[taken]).min(
            axis=0
        )
        if distances.min() <= 0.3 * np.sqrt(usual):
            joined[members] = numbers[taken[distances.argmin()]]
    return joined


def _covariance(place: np.ndarray) -> np.ndarray:
    offsets = place - place.mean(axis=0)
    return offsets.T @ offsets / len(place) + 0.3 * np.eye(2)


def _turned_like(spread: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The same shape, turned halfway to the direction of another."""
    axes = np.linalg.eigh(spread / np.trace(spread) + other / (np.trace(other) + 1e-9))[1]
    return axes * np.linalg.eigvalsh(spread) @ axes.T
