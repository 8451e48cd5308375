"""Which files in an output folder motionmask wrote, so that a search takes none for footage."""

from pathlib import PurePosixPath

from ...media.sources import RECORDS
from ...urls import Location
from .. import _open_output
from .manifest import read_manifest


def recorded_files(out: Location) -> set[Location]:
    output = _open_output(out)
    records = output.list_tree(PurePosixPath(RECORDS))
    manifests = (path for path in records if path.suffix == ".json" and len(path.parts) <= 3)
    return {output.locate(file) for path in manifests for file in read_manifest(output, path).paths}
