"""From what a user names to the videos meant: paths, S3 URLs, and lists of those."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..errors import UsageError
from ..media.sources import Source, find_sources
from ..tasks.buckets import BucketFootage, find_in_bucket
from ..urls import Location, Url, locate

LIST_SUFFIXES = (".txt", ".list")

Video = Source | BucketFootage


def find_videos(
    inputs: Iterable[str | os.PathLike[str]], skip: Sequence[Location] = ()
) -> list[Video]:
    """Every video and frame folder named. Trees are searched, but for the folders in `skip`."""
    places = list(dict.fromkeys(place for text in inputs for place in _expand(locate(text))))
    paths, urls = (
        [p for p in places if isinstance(p, Path)],
        [p for p in places if isinstance(p, Url)],
    )
    for url in {url.bucket: url for url in urls}.values():
        url.check()
    videos: dict[str, Video] = {}
    for video in [
        *find_sources(paths, skip=[place for place in skip if isinstance(place, Path)]),
        *(footage for url in urls for footage in find_in_bucket(url, skip)),
    ]:
        if (other := videos.setdefault(video.name.casefold(), video)) != video:
            raise UsageError(
                f"{_address(other)} and {_address(video)} would share the output name "
                f"'{video.name}'. Rename one, or run them with separate output folders."
            )
    return list(videos.values())


def _expand(place: Location) -> Iterator[Location]:
    """A list file has an input on each line, with paths relative to its own folder."""
    if isinstance(place, Url) or place.suffix.lower() not in LIST_SUFFIXES or not place.is_file():
        yield place
        return
    content = place.read_bytes()
    text = content.decode(json.detect_encoding(content), errors="surrogateescape")
    # Explorer's "Copy as path" adds quotes.
    lines = [line.strip().strip('"') for line in text.splitlines()]
    entries = [locate(line) for line in lines if line and not line.startswith("#")]
    if not entries:
        raise UsageError(f"{place} lists no input. Write one path or s3:// URL on each line.")
    yield from (place.parent / entry if isinstance(entry, Path) else entry for entry in entries)


def _address(video: Video) -> str:
    if isinstance(video, Source):
        return str(video.path)
    return str(Url(video.bucket, "/".join(video.source.path.parts[3:])))
