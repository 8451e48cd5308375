"""What kind of thing each object is, and choosing objects by that."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

from ..configs.options import plain_name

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


def categories(classes: Classes | None) -> dict[int, str]:
    """For a data set, by the detector's numbers. The last is for objects that have no class."""
    names = classes.names if classes else {}
    return {**names, max(names, default=0) + 1: "moving object"}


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


def unknown_class(keep: Iterable[int | str], names: Collection[str], preset: str) -> str | None:
    """What is wrong with the first name in `keep` that is not among the detector's."""
    known = dict.fromkeys(map(plain_name, names))
    for name in (each for each in keep if isinstance(each, str) and each not in known):
        if not known:
            return (
                f"--keep {name}: the objects have no classes with preset {preset} and these "
                "stages. Give ids, which --export preview shows, or use --preset best."
            )
        nearest = get_close_matches(name, known, n=1, cutoff=0.75)
        hint = f"Did you mean {nearest[0]}?" if nearest else f"It has {', '.join(known)}."
        return f"--keep {name}: the detector has no such class. {hint}"
    return None
