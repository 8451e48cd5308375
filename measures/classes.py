"""What kind of thing each object is, and choosing objects by that."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import chain, count
from typing import NamedTuple

from ..configs.options import ExportOptions, plain_name

UNCLASSED = "moving object"
COCO_NUMBERS = sorted(set(range(1, 91)) - {12, 26, 29, 30, 45, 66, 68, 69, 71, 83})
"""Those of its 80 classes."""

CLASS_COLUMNS = {"class": object, "confidence": float}
"""What a table of objects has besides its own columns, where the preset has classes."""


class ObjectClass(NamedTuple):
    name: str
    confidence: float
    """From 0 to 1."""

    def __str__(self) -> str:
        return f"{self.name} {self.confidence:.2f}"


ObjectClasses = Mapping[int, ObjectClass]
"""By id, for the objects that have a class."""


@dataclass(frozen=True)
class Classes:
    names: Mapping[int, str]
    """All that the detector knows, in the order of its numbers. So they agree between videos."""
    objects: ObjectClasses
    """The user's own names have a confidence of 1."""
    named: frozenset[int] = frozenset()
    """The objects that a correction names."""

    def with_names(self, names: Mapping[int, str]) -> "Classes":
        """With the user's classes for some ids. A known class keeps its spelling."""
        known = spellings([*self.names.values(), *self.occurring, *sorted(names.values())])
        given = {each: ObjectClass(known[plain_name(name)], 1.0) for each, name in names.items()}
        return replace(self, objects={**self.objects, **given}, named=self.named.union(names))

    @property
    def occurring(self) -> list[str]:
        return sorted({each.name for each in self.objects.values()})


def spellings(names: Iterable[str]) -> dict[str, str]:
    """The first of each, by its `plain_name`."""
    return {plain_name(name): name for name in reversed(list(names))}


def categories(classes: Classes | None) -> list[str]:
    """For a data set: the detector's, then the user's own, and last `UNCLASSED`."""
    known = [*classes.names.values(), *classes.occurring] if classes else []
    return [*(name for name in dict.fromkeys(known) if name != UNCLASSED), UNCLASSED]


def coco_numbers(classes: Classes | None) -> dict[str, int]:
    """By name. Converters know only COCO's own numbers, so further classes take free ones.

    Beside a detector's classes, those are the highest that no object has.
    """
    known = {name: number for number, name in [*classes.names.items()][::-1]} if classes else {}
    further = [name for name in categories(classes) if name not in known]
    taken = {known.get(name) for name in classes.occurring} if classes else set()
    free = (n for n in COCO_NUMBERS[:: -1 if known else 1] if n not in taken)
    beyond = count(max([*COCO_NUMBERS, *known.values()]) + 1)
    given = dict(zip(further[:: -1 if known else 1], chain(free, beyond), strict=False))
    numbers = {name: n for name, n in known.items() if n not in given.values()} | given
    return dict(sorted(numbers.items(), key=lambda pair: pair[1]))


def label_of(object_id: int, found: ObjectClass | None) -> str:
    """As in "3 person 0.98"."""
    return f"{object_id} {found}" if found else str(object_id)


def class_cells(objects: ObjectClasses | None, object_id: int) -> tuple[object, ...]:
    """A row's `CLASS_COLUMNS`. Without classes, there are no such columns."""
    return () if objects is None else objects.get(object_id, (None, None))


def kept_ids(keep: Collection[int | str], classes: Classes | None) -> tuple[int, ...]:
    """The ids that `keep` names by themselves or by their class. Empty stands for all."""
    ids = [each for each in keep if not isinstance(each, str)]
    if classes and len(ids) < len(keep):
        ids += [i for i, each in classes.objects.items() if plain_name(each.name) in keep]
    # No object has the id 0, and a choice of none must not pass for all.
    return tuple(ids) or ((0,) if keep else ())


def unknown_class(options: ExportOptions, names: Iterable[str], preset: str) -> str | None:
    """What is wrong with the first name in `--keep` that is not among these classes."""
    known = dict.fromkeys(map(plain_name, [*names, *filter(None, [options.class_name])]))
    for name in (each for each in options.keep if isinstance(each, str) and each not in known):
        if not known:
            return (
                f"--keep {name}: the objects have no classes with preset {preset} and these "
                "stages. Give ids, which --export preview shows, or name the objects in a review, "
                "or use --preset best."
            )
        return f"--keep {name}: {no_such_class(name, known)}"
    return None


def no_such_class(name: str, known: Collection[str]) -> str:
    nearest = get_close_matches(name, known, n=1, cutoff=0.75)
    hint = f"Did you mean {nearest[0]}?" if nearest else f"There are {', '.join(known)}."
    return f"there is no such class. {hint}"
