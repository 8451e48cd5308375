"""Where each benchmark keeps its frames and masks, and which belong together.

Every function in `LAYOUTS` looks at a folder, and returns None if it is not laid out its way.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path

import yaml

from ..errors import InputError
from ..media.formats.names import list_images
from . import truth
from .dataset import Measure, Sequence

FRAME_FOLDERS = ("frames", "images", "JPEGImages")
MASK_FOLDERS = ("masks", "labels", "Annotations")

FBMS_DARKEST_OBJECT = {"marple2": 103, "marple7": 13}
"""The backgrounds of these two hold several grey levels. The limits are those of public loaders."""

SEMI_SUPERVISED_LABELS = (
    "J&F follows the unsupervised protocol, but on the semi-supervised masks in Annotations. "
    "The official figure needs Annotations_unsupervised."
)
SEGTRACK_V2_MERGED = (
    "IoU by sequence merges all objects into one foreground, as papers on unsupervised "
    "segmentation do. SegTrack v2's official measure is the IoU of each object by itself."
)
FBMS_MERGED = (
    "IoU by frame merges all objects into one foreground, as papers on unsupervised segmentation "
    "do. FBMS-59's official measures are the precision, recall and F by region."
)

Labels = dict[int, tuple[Path, ...]]


@dataclass(frozen=True)
class Catalogue:
    name: str
    measure: Measure
    present: list[str]
    """The names of the sequences on disk."""
    load: Callable[[str], Sequence]
    splits: dict[str, list[str]] = field(default_factory=dict)
    departure: str = ""


def davis(root: Path) -> Catalogue | None:
    pairs = (
        (root / "JPEGImages" / resolution, root / annotations / resolution)
        for resolution in ("480p", "1080p", "Full-Resolution")
        for annotations in ("Annotations_unsupervised", "Annotations")
    )
    found = next((pair for pair in pairs if all(folder.is_dir() for folder in pair)), None)
    if found is None:
        return None
    frames, masks = found
    is_2017 = (root / "ImageSets" / "2017").is_dir()
    lists = _visible((root / "ImageSets" / ("2017" if is_2017 else frames.name)).glob("*.txt"))
    facts = _davis_facts(root / "Annotations" / "db_info.yml")

    def load(name: str) -> Sequence:
        images = _frames(frames / name)
        sequence = Sequence(
            name,
            images,
            _label_all(images, [masks / name]),
            truth.any_mask,
            scores_ends=False,
            scores_stability=facts.get(name, {}).get("eval_t", True),
            groups=tuple(facts.get(name, {}).get("attributes", ())),
        )
        if is_2017:
            return replace(sequence, read_truth=truth.palette_with_void, protocol="objects")
        return sequence

    splits = {path.stem: _davis_split(path) for path in lists}
    if not is_2017:
        return Catalogue("DAVIS 2016", "J", _names(frames), load, splits)
    departure = SEMI_SUPERVISED_LABELS if masks.parent.name == "Annotations" else ""
    return Catalogue("DAVIS 2017", "J&F", _names(frames), load, splits, departure)


def segtrack_v1(root: Path) -> Catalogue | None:
    truths = {path.parent.name: path for path in _visible(root.glob("*/ground[-_]truth/"))}

    def load(name: str) -> Sequence:
        images, masks = _frames(root / name), list_images(truths[name])
        if len(images) != len(masks):
            raise InputError(
                f"{truths[name]}: {len(masks)} masks for {len(images)} frames. "
                "SegTrack v1 pairs them in order, so it needs one for each."
            )
        labels: Labels = {t: (mask,) for t, mask in enumerate(masks)}
        return Sequence(name, images, labels, truth.soft_edged)

    return Catalogue("SegTrack v1", "wrong pixels", list(truths), load) if truths else None


def segtrack_v2(root: Path) -> Catalogue | None:
    frames, masks = root / "JPEGImages", root / "GroundTruth"
    if not (frames.is_dir() and masks.is_dir()):
        return None

    def load(name: str) -> Sequence:
        objects = _visible((masks / name).glob("*/")) or [masks / name]
        labelled = {stem for folder in objects for stem in _masks(folder)}
        # All frames are labelled, so an image that is not is a stray one.
        images = tuple(image for image in _frames(frames / name) if image.stem in labelled)
        return Sequence(name, images, _label_all(images, objects), truth.soft_edged)

    return Catalogue(
        "SegTrack v2", "IoU by sequence", _names(frames), load, departure=SEGTRACK_V2_MERGED
    )


def fbms(root: Path) -> Catalogue | None:
    pattern = "*/GroundTruth/*Def.dat"
    found = _visible([*root.glob(pattern), *root.glob(f"*/{pattern}")])
    definitions = {path.parents[1].name: path for path in found}
    splits: dict[str, list[str]] = {}
    for name, path in definitions.items():
        splits.setdefault(path.parents[2].name, []).append(name)

    def load(name: str) -> Sequence:
        images = _frames(definitions[name].parents[1])
        reader = partial(truth.regions, darkest_object=FBMS_DARKEST_OBJECT.get(name, 1))
        labels = _fbms_labels(definitions[name], images)
        return Sequence(
            name, images, labels, reader, protocol="regions", truth_file=definitions[name]
        )

    if not found:
        return None
    return Catalogue("FBMS-59", "IoU by frame", list(definitions), load, splits, FBMS_MERGED)


def youtube_objects(root: Path) -> Catalogue | None:
    shots = {
        f"{path.parts[-6]}/{path.parts[-4]}/{path.parts[-2]}": path.parent
        for path in _visible(root.glob("*/data/*/shots/*/labels/"))
        if list_images(path)
    }

    def load(name: str) -> Sequence:
        images = _frames(shots[name] / "images")
        labels = _label_some(images, shots[name] / "labels", key=_number)
        return Sequence(
            name, images, labels, truth.soft_edged_and_small, groups=(name.split("/")[0],)
        )

    return Catalogue("YouTube-Objects", "IoU by class", list(shots), load) if shots else None


def cdnet(root: Path) -> Catalogue | None:
    found = _visible(
        path for depth in range(3) for path in root.glob("*/" * depth + "groundtruth/")
    )
    folders = {
        "/".join(path.parent.relative_to(root).parts) or root.name: path.parent
        for path in found
        if (path.parent / "input").is_dir()
    }

    def load(name: str) -> Sequence:
        folder = folders[name]
        images = _frames(folder / "input")
        labels = _label_some(images, folder / "groundtruth", key=_number)
        scored = _temporal_roi(folder / "temporalROI.txt")
        labels = {t: mask for t, mask in labels.items() if int(_number(images[t]) or 0) in scored}
        return Sequence(
            name,
            images,
            labels,
            truth.change_detection,
            scores_stability=False,
            groups=(folder.parent.name,),
        )

    return Catalogue("CDnet", "F-measure", list(folders), load) if folders else None


def mot_challenge(root: Path) -> Catalogue | None:
    found = _visible(path for depth in range(3) for path in root.glob("*/" * depth + "gt/gt.txt"))
    folders = [path.parents[1] for path in found if (path.parents[1] / "img1").is_dir()]
    # Trackers name their files after the sequence alone, whatever split it is in.
    by_name = {folder.name: folder for folder in folders}
    splits: dict[str, list[str]] = {}
    for folder in folders:
        if folder.parent.parent == root:
            splits.setdefault(folder.parent.name, []).append(folder.name)

    def load(name: str) -> Sequence:
        if len(twins := [folder for folder in folders if folder.name == name]) > 1:
            raise InputError(
                f"{twins[1]}: has the name of {twins[0]}. Evaluate one split's folder."
            )
        images, boxes = _frames(by_name[name] / "img1"), by_name[name] / "gt" / "gt.txt"
        return Sequence(name, images, {}, truth.any_mask, protocol="tracks", truth_file=boxes)

    return Catalogue("MOTChallenge", "HOTA", list(by_name), load, splits) if folders else None


def own_folders(root: Path) -> Catalogue | None:
    folders: dict[str, tuple[Path, Path]] = {}
    for frames, masks in product(FRAME_FOLDERS, MASK_FOLDERS):
        for parent in [root, *_visible(root.glob("*/"))]:
            if not ((parent / frames).is_dir() and (parent / masks).is_dir()):
                continue
            for folder in filter(list_images, _folders_within(parent / frames)):
                inner = folder.relative_to(parent / frames)
                name = "/".join((parent.relative_to(root) / inner).parts) or root.name
                folders.setdefault(name, (folder, parent / masks / inner))

    def load(name: str) -> Sequence:
        images = _frames(folders[name][0])
        labels = _label_some(images, folders[name][1], key=lambda path: path.stem)
        return Sequence(name, images, labels, truth.any_mask)

    return Catalogue(root.name, "J", sorted(folders), load) if folders else None


LAYOUTS = (
    davis,
    segtrack_v2,
    fbms,
    youtube_objects,
    cdnet,
    mot_challenge,
    segtrack_v1,
    own_folders,
)


def _visible(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in paths if not path.name.startswith((".", "__MACOSX")))


def _folders_within(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Itself too. Unlike `glob`, this follows links, by which data sets are often put together."""
    if folder.resolve() not in above:
        yield folder
        for inner in _visible(folder.glob("*/")):
            yield from _folders_within(inner, above | {folder.resolve()})


def _names(folder: Path) -> list[str]:
    return [path.name for path in _visible(folder.glob("*/"))]


def _number(path: Path) -> str:
    return re.sub(r"\D", "", path.stem).lstrip("0")


def _frames(folder: Path) -> tuple[Path, ...]:
    images = list_images(folder) if folder.is_dir() else []
    if not images:
        raise InputError(f"{folder}: holds no frames. Leave it out with --sequences.")
    return tuple(images)


def _masks(folder: Path) -> dict[str, Path]:
    """The masks in a folder by stem."""
    masks: dict[str, Path] = {}
    for path in list_images(folder) if folder.is_dir() else []:
        if masks.setdefault(path.stem, path) != path:
            raise InputError(f"{path}: labels the same frame as {masks[path.stem].name}. Keep one.")
    if not masks:
        raise InputError(f"{folder}: holds no masks. Add some, or leave it out with --sequences.")
    return masks


def _label_all(images: tuple[Path, ...], objects: list[Path]) -> Labels:
    """Every frame has a mask of its own stem in each folder. Spare masks are ignored."""
    masks = {folder: _masks(folder) for folder in objects}
    for folder, image in product(objects, images):
        if image.stem not in masks[folder]:
            raise InputError(
                f"{folder}: no mask for {image.name}. "
                "Restore it, or choose others with --split or --sequences."
            )
    return {t: tuple(masks[f][image.stem] for f in objects) for t, image in enumerate(images)}


def _label_some(images: tuple[Path, ...], folder: Path, key: Callable[[Path], str]) -> Labels:
    """Every mask has a frame with the same key."""
    frames = {key(image): t for t, image in enumerate(images)}
    labels: Labels = {}
    for mask in _masks(folder).values():
        if key(mask) not in frames:
            raise InputError(
                f"{mask}: matches no frame in {images[0].parent}. "
                f"Name each mask after its frame, like {images[0].stem}.png."
            )
        labels[frames[key(mask)]] = (mask,)
    return labels


def _fbms_labels(definition: Path, images: tuple[Path, ...]) -> Labels:
    text = definition.read_text(encoding="latin-1")
    entries = re.findall(r"Frame number:\s*(\d+)\s*File name:\s*(\S+)", text)
    labels: Labels = {int(frame): (definition.parent / name,) for frame, name in entries}
    if labels and max(labels) >= len(images):
        raise InputError(
            f"{definition}: labels frame {max(labels)}, but there are only {len(images)} frames. "
            "Download the sequence again."
        )
    return labels


def _temporal_roi(path: Path) -> range:
    """The numbers of the frames that are scored. Without the file, those are all."""
    if not path.is_file():
        return range(sys.maxsize)
    try:
        first, last = map(int, path.read_text(encoding="utf-8-sig").split())
    except ValueError:
        raise InputError(f"{path}: must hold two numbers, the first and last frame.") from None
    return range(first, last + 1)


def _davis_split(path: Path) -> list[str]:
    """2017 lists names; 2016 lists each frame as /JPEGImages/480p/<name>/<file> and its mask."""
    entries = path.read_text(encoding="utf-8-sig", errors="replace").split()
    return list(dict.fromkeys(entry.split("/")[-2:][0] for entry in entries))


def _davis_facts(path: Path) -> dict[str, dict]:
    """Each sequence's attributes, and whether its T counts."""
    if not path.is_file():
        return {}
    try:
        return {entry["name"]: entry for entry in yaml.safe_load(path.read_bytes())["sequences"]}
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not DAVIS's list of sequences. Restore or remove it.") from error
