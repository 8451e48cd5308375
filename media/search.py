"""Finding the videos and frame folders among a user's inputs: paths, S3 URLs and lists of those."""

import errno
import json
import os
import re
import stat
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import UsageError
from ..urls import Location, Url, locate
from .files import File, list_s3
from .formats.names import IMAGE_SUFFIXES, in_order, numeric_order
from .formats.stacks import STACK_SUFFIXES, is_stack
from .sources import RECORDS, Source

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".gif"}
    | {".mpg", ".mpeg", ".vob", ".flv", ".wmv", ".ogv", ".mxf", ".y4m", ".dv"}
)
"""Such a file is meant as a video, so it fails if it is none. Any other is tried by content."""
OTHER_SUFFIXES = frozenset(
    {".txt", ".list", ".json", ".xml", ".xmp", ".csv", ".yaml", ".yml", ".toml", ".md", ".html"}
    | {".log", ".srt", ".py", ".npy", ".npz", ".flo", ".wav", ".mp3", ".pdf", ".zip"}
)
"""Not worth a try: a data set may have one beside every frame."""
LIST_SUFFIXES = (".txt", ".list")

_FEW_IMAGES = 8

Inputs = Iterable[str | os.PathLike[str]]
Exported = Callable[[Location], Iterable[Location]]
"""Lists the files that motionmask wrote in an output folder, which are no footage."""


def find_sources(
    inputs: Inputs, exported: Exported = lambda _: (), *, join: bool = False
) -> list[Source]:
    """Every video and frame folder in `inputs`."""
    return Search(exported=exported, join=join).find(inputs)


def expand_lists(inputs: Inputs) -> list[Location]:
    """Each input once, with the entries of a list file in its place."""
    return list(dict.fromkeys(each for text in inputs for each in _expand(locate(text))))


def printable(text: str) -> str:
    """With each byte of a file name that is not UTF-8 as in a URL, such as %E9."""
    return re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) - 0xDC00:X}", text)


@dataclass
class Search:
    skip: Sequence[Location] = ()
    """Folders that are not entered."""
    out: Location | None = None
    """The output folder. Below an input, its footage is named and not taken."""
    exported: Exported = lambda _: ()
    join: bool = False
    """Whether the videos of each folder are one recording."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why, by path, of all that a user might have expected masks for."""
    _exported: set[Location] = field(default_factory=set)

    def find(self, inputs: Inputs) -> list[Source]:
        locations = expand_lists(inputs)
        for url in {each.bucket: each for each in locations if isinstance(each, Url)}.values():
            url.check()
        by_name: dict[str, Source] = {}
        for location in locations:
            for source in self._sources_at(_open(location, self.left_out)):
                source = replace(source, name=printable(source.name))
                # Letter case does not tell names apart on every disk.
                other = by_name.setdefault(source.name.casefold(), source)
                if other.path.resolve() != source.path.resolve():
                    raise UsageError(
                        f"{other.path} and {source.path} would share the output name "
                        f"'{source.name}'. Rename one, or run them with separate output folders."
                    )
                _check_frame_names(source)
                self.left_out.pop(printable(str(source.path)), None)
        return list(by_name.values())

    def _sources_at(self, path: File) -> list[Source]:
        if path.is_dir():
            sources = self._search(path, (), frozenset(map(_resolved, self.skip)))
            if not sources:
                found = f" {describe_left_out(self.left_out)}" if self.left_out else ""
                raise UsageError(
                    f"{path}: holds no videos and no frames (JPEG, PNG, TIFF, HEIC, EXR…).{found}"
                )
            return sources
        if not path.is_file():
            raise UsageError(
                f"{path}: a pipe or device cannot be read twice. Save it to a file first."
            )
        if self.join:
            raise UsageError(f"{path}: --join takes a folder. Give the one that holds the videos.")
        if path.suffix.lower() in IMAGE_SUFFIXES and not is_stack(path):
            raise UsageError(f"{path}: a single image shows no motion. Give the folder of frames.")
        # "...mp4" has the stem "..", which would lead out of the output folder.
        return [Source(path.stem if path.stem.strip(".") else path.name, path)]

    def _search(
        self, folder: File, parts: tuple[str, ...], skipped: frozenset[Location]
    ) -> list[Source]:
        """`parts` lead from the input that the user named down to `folder`."""
        skipped |= {folder.resolve()}  # A link back to here must not be followed for ever.
        entries = self._entries(folder, is_input=not parts)
        pictures = [e for e in entries if e.suffix.lower() in IMAGE_SUFFIXES and not e.is_dir()]
        stacks = _stacks_among([entry for entry in entries if not entry.is_dir()])
        stills = set(pictures) - stacks
        found: list[Source] = []
        joined: list[File] = []
        for entry in entries:
            if entry.is_dir():
                if entry.resolve() not in skipped:
                    found += self._search(entry, (*parts, entry.name), skipped)
            elif entry in stacks or (entry not in stills and _is_video(entry)):
                if self.join and entry not in stacks:
                    joined.append(entry)
                else:
                    found.append(Source("/".join([*parts, entry.stem]), entry))
            elif entry not in stills:
                self._leave_out([entry], "not a video")
        found = _told_apart(found)

        images = tuple(in_order(stills))
        if joined:
            self._leave_out(images, "a picture beside joined videos")
            found.insert(0, Source("/".join(parts) or folder.name, folder, videos=tuple(joined)))
        elif images and found and not _is_sequence(images, beside=found):
            self._leave_out(images, "a single image beside other footage")
        elif images:
            # Images below a frame folder are its annotations or thumbnails, not more footage.
            self._leave_out((each.path for each in found if each.images), "inside a frame folder")
            videos = (source for source in found if not source.images)
            found = [Source("/".join(parts) or folder.name, folder, images), *videos]
        if parts and self.out and folder.resolve() == _resolved(self.out):
            self._leave_out((source.path for source in found), "in the output folder")
            return []
        return found

    def _entries(self, folder: File, *, is_input: bool) -> list[File]:
        """Its files and folders in numeric order, without hidden ones and our own exports."""
        try:
            listed: list[File] = sorted(folder.iterdir(), key=numeric_order)
        except OSError as error:
            if is_input:
                raise UsageError(f"{folder}: cannot be listed ({error.strerror}).") from error
            self._leave_out([folder], f"cannot be listed: {error.strerror}")
            return []
        if any(entry.name == RECORDS for entry in listed):
            self._exported.update(self.exported(_location(folder)))
        entries = []
        for entry in listed:
            if entry.name.startswith(".") or _location(entry) in self._exported:
                continue
            if fault := _why_no_file(entry):
                self._leave_out([entry], fault)
            else:
                entries.append(entry)
        return entries

    def _leave_out(self, paths: Iterable[File], reason: str) -> None:
        self.left_out |= {printable(str(path)): reason for path in paths}


def describe_left_out(left_out: Mapping[str, str], most: int = 10) -> str:
    """Files that might be footage come first, and notes and tables last."""
    paths = sorted(left_out, key=lambda path: Path(path).suffix.lower() in OTHER_SUFFIXES)
    more = f", and {len(paths) - most} more" if len(paths) > most else ""
    return f"Left out: {', '.join(f'{path} ({left_out[path]})' for path in paths[:most])}{more}."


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


def _open(location: Location, left_out: dict[str, str]) -> File:
    if isinstance(location, Url):
        return list_s3(location, left_out)
    # Not resolved, because a link is known to its user by its own name.
    path = Path(os.path.abspath(location))  # noqa: PTH100
    if not path.exists():
        raise UsageError(f"{path}: no such file or folder.")
    return path


def _location(file: File) -> Location:
    return file if isinstance(file, Path) else file.url


def _resolved(location: Location) -> Location:
    return location.resolve() if isinstance(location, Path) else location


def _why_no_file(entry: File) -> str | None:
    """A link to a missing file passes: that footage must fail, as when a disk is not mounted."""
    if not isinstance(entry, Path):
        return None
    try:
        mode = entry.stat().st_mode
    except FileNotFoundError:
        return None
    except OSError as error:
        return "a loop of links" if error.errno == errno.ELOOP else error.strerror
    return None if stat.S_ISREG(mode) or stat.S_ISDIR(mode) else "a pipe or device"


def _is_video(file: File) -> bool:
    suffix = file.suffix.lower()
    if suffix in VIDEO_SUFFIXES | OTHER_SUFFIXES | STACK_SUFFIXES:
        return suffix in VIDEO_SUFFIXES
    from .formats.video import has_two_frames

    return has_two_frames(file)


def _stacks_among(images: Sequence[File]) -> set[File]:
    """Of many images of one format, all are opened only if the first or the last is a stack."""
    stacks: set[File] = set()
    for suffix in STACK_SUFFIXES:
        alike = [image for image in images if image.suffix.lower() == suffix]
        if len(alike) <= _FEW_IMAGES or is_stack(alike[0]) or is_stack(alike[-1]):
            stacks.update(filter(is_stack, alike))
    return stacks


def _told_apart(sources: list[Source]) -> list[Source]:
    """A recorder's clip.h264 beside clip.mp4 keeps its suffix in its name."""
    counts = Counter(source.name.casefold() for source in sources)
    return [
        replace(source, name=source.name + source.path.suffix)
        if counts[source.name.casefold()] > 1
        and not (source.images or source.path.suffix.lower() in VIDEO_SUFFIXES)
        else source
        for source in sources
    ]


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
