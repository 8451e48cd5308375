"""Finding the videos and frame folders among a user's inputs: paths, S3 URLs and lists of those."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..configs.exports import FORMATS
from ..errors import UsageError
from ..urls import Location, Url, locate
from .files import File, list_s3
from .images import IMAGE_SUFFIXES, is_image, numeric_order
from .sources import RECORDS, Source

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".gif"}
    | {".mpg", ".mpeg", ".vob", ".flv", ".wmv", ".ogv", ".mxf", ".y4m", ".dv"}
)
LIST_SUFFIXES = (".txt", ".list")

Inputs = Iterable[str | os.PathLike[str]]


def find_sources(inputs: Inputs, *, skip: Sequence[Location] = ()) -> list[Source]:
    """Every video and frame folder in `inputs`, without searching the folders in `skip`."""
    locations = expand_lists(inputs)
    for url in {each.bucket: each for each in locations if isinstance(each, Url)}.values():
        url.check()
    skipped = frozenset(each.resolve() if isinstance(each, Path) else each for each in skip)
    by_name: dict[str, Source] = {}
    for location in locations:
        for source in _sources_at(_open(location), skipped):
            # Letter case does not tell names apart on every disk.
            other = by_name.setdefault(source.name.casefold(), source)
            if other.path.resolve() != source.path.resolve():
                raise UsageError(
                    f"{other.path} and {source.path} would share the output name "
                    f"'{source.name}'. Rename one, or run them with separate output folders."
                )
            _check_frame_names(source)
    return list(by_name.values())


def expand_lists(inputs: Inputs) -> list[Location]:
    """Each input once, with the entries of a list file in its place."""
    return list(dict.fromkeys(each for text in inputs for each in _expand(locate(text))))


def _expand(location: Location) -> Iterator[Location]:
    """A list file has an input on each line, with paths relative to its own folder."""
    is_list = isinstance(location, Path) and location.suffix.lower() in LIST_SUFFIXES
    if isinstance(location, Url) or not (is_list and location.is_file()):
        yield location
        return
    content = location.read_bytes()
    text = content.decode(json.detect_encoding(content), errors="surrogateescape")
    # Explorer's "Copy as path" adds quotes.
    lines = [line.strip().strip('"') for line in text.splitlines()]
    entries = [locate(line) for line in lines if line and not line.startswith("#")]
    if not entries:
        raise UsageError(f"{location} lists no input. Write one path or s3:// URL on each line.")
    yield from (location.parent / entry if isinstance(entry, Path) else entry for entry in entries)


def _open(location: Location) -> File:
    if isinstance(location, Url):
        return list_s3(location)
    # Not resolved, because a link is known to its user by its own name.
    path = Path(os.path.abspath(location))  # noqa: PTH100
    if not path.exists():
        raise UsageError(f"{path}: no such file or folder.")
    return path


def _sources_at(path: File, skipped: frozenset[Location]) -> list[Source]:
    if path.is_dir():
        sources = _search(path, (), skipped)
        if not sources:
            raise UsageError(f"{path}: holds no videos and no frames (JPEG, PNG, BMP, TIFF, WebP).")
        return sources
    if not path.is_file():
        raise UsageError(f"{path}: a pipe or device cannot be read twice. Save it to a file first.")
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise UsageError(f"{path}: a single image shows no motion. Give the folder of frames.")
    # "...mp4" has the stem "..", which would lead out of the output folder.
    return [Source(path.stem if path.stem.strip(".") else path.name, path)]


def _search(folder: File, parts: tuple[str, ...], skipped: frozenset[Location]) -> list[Source]:
    """`parts` lead from the input that the user named down to `folder`."""
    entries = _entries(folder)
    skipped |= {folder.resolve()}  # A link back to here must not be followed for ever.
    found: list[Source] = []
    for entry in entries:
        if entry.is_dir():
            if entry.resolve() not in skipped:
                found += _search(entry, (*parts, entry.name), skipped)
        elif entry.suffix.lower() in VIDEO_SUFFIXES:
            found.append(Source("/".join([*parts, entry.stem]), entry))

    images = tuple(filter(is_image, entries))
    if not images or (found and not _is_sequence(images, beside=found)):
        return found
    # Images below a frame folder are its annotations or thumbnails, not more footage.
    videos = (source for source in found if not source.images)
    return [Source("/".join(parts) or folder.name, folder, images), *videos]


def _entries(folder: File) -> list[File]:
    """In numeric order, without hidden ones and without our own exports."""
    try:
        by_name: dict[str, File] = {entry.name: entry for entry in folder.iterdir()}
    except OSError as error:
        raise UsageError(f"{folder}: cannot be listed ({error.strerror}).") from error
    exports = FORMATS if RECORDS in by_name else ()
    visible = (e for name, e in by_name.items() if not name.startswith(".") and name not in exports)
    return sorted(visible, key=numeric_order)


def _is_sequence(images: Sequence[File], *, beside: Sequence[Source]) -> bool:
    """Whether images that lie beside other footage are numbered frames, and not its posters."""
    posters = {source.path.stem for source in beside}
    patterns = Counter(re.sub(r"\d+", "0", i.stem) for i in images if i.stem not in posters)
    return max(patterns.values(), default=0) > len(beside)


def _check_frame_names(source: Source) -> None:
    by_stem: dict[str, File] = {}
    for image in source.images:
        other = by_stem.setdefault(image.stem.casefold(), image)
        if other != image:
            raise UsageError(
                f"{source.path}: {other.name} and {image.name} would share the mask "
                f"{image.stem}.png. Rename or move one of them."
            )
