"""Recognising a benchmark by its folders, and choosing the sequences to score."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from ..errors import InputError, UsageError
from .catalogues import LAYOUTS, Catalogue
from .dataset import Dataset

PREFERRED_SPLITS = ("val", "Testset", "train", "Trainingset", "trainval")
"""With no split named, the first of these that is all there. Papers report on the first two."""
SPLIT_ALIASES = {"test": "testset", "train": "trainingset"}
EVERYTHING = "all"


def open_dataset(
    path: Path | str, split: str | None = None, sequences: Iterable[str] | None = None
) -> Dataset:
    """The benchmark in a folder: one split of it, or the named sequences. Reads no image."""
    root = Path(path).expanduser().resolve()
    catalogue = _recognise(root)
    wanted = list(dict.fromkeys(sequences or ()))
    if split is not None:
        split = _find_split(root, catalogue, split)
    elif not wanted:
        split = _default_split(catalogue)
    listed = catalogue.splits.get(split or EVERYTHING, catalogue.present)

    for name in wanted:
        if name not in listed:
            place = f"the split {split}" if split else catalogue.name
            raise UsageError(f"{root}: {place} has no sequence {name!r}. {_hint(name, listed)}")
    names = wanted or listed
    if missing := [name for name in names if name not in catalogue.present]:
        raise UsageError(
            f"{root}: the split {split} lacks the frames of {_some(missing)}. "
            f"Download them, or score what is there with --split {EVERYTHING}."
        )
    if not names:
        raise UsageError(f"{root}: there is no sequence to score. Is the download complete?")

    chosen = [catalogue.load(name) for name in names]
    for sequence in chosen:
        if not sequence.labels and sequence.protocol != "tracks":
            raise InputError(
                f"{root}: no frame of {sequence.name} has a mask. Leave it out with --sequences."
            )
    return Dataset(catalogue.name, split, chosen, catalogue.measure, catalogue.departure)


def _recognise(root: Path) -> Catalogue:
    if not root.is_dir():
        raise UsageError(f"{root}: no such folder. Name the folder of a data set.")
    for layout in LAYOUTS:
        if catalogue := layout(root):
            return catalogue
    contents = sorted(path.name for path in root.glob("[!.]*"))
    raise UsageError(
        f"{root}: not a known layout; it holds {_some(contents) or 'nothing'}. Name the top folder "
        "of DAVIS, SegTrack, FBMS, YouTube-Objects, CDnet or MOTChallenge, "
        "or one with frames/<clip>/ and masks/<clip>/."
    )


def _find_split(root: Path, catalogue: Catalogue, split: str) -> str:
    known = {name.casefold(): name for name in [*catalogue.splits, EVERYTHING]}
    for spelling in (split.casefold(), SPLIT_ALIASES.get(split.casefold())):
        if spelling in known:
            return known[spelling]
    raise UsageError(f"{root}: no split {split!r}. {_hint(split, list(known.values()))}")


def _default_split(catalogue: Catalogue) -> str | None:
    for split in PREFERRED_SPLITS:
        names = catalogue.splits.get(split)
        if names and set(names) <= set(catalogue.present):
            return split
    return None


def _hint(name: str, known: list[str]) -> str:
    nearest = get_close_matches(name, known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {_some(known)}."


def _some(names: list[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
