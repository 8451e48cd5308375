"""The arrays of some stages as one Zarr tree, with codecs that every reader has."""

import warnings
from contextlib import contextmanager
from pathlib import Path

from ...store.keys import stage_of
from ..kind import Export, ExportKind, Writing
from ..segmentation import Segmentation


def stages_of(export: Export) -> list[str]:
    """A run puts the results' ids in place of their names, so that they enter the identity."""
    return [stage_of(each) if "/" in each else each for each in export.options.include]


@contextmanager
def _write(export: Export, path: Path, segmentation: Segmentation) -> Writing:
    import dask.config

    with dask.config.set(scheduler="synchronous"), warnings.catch_warnings():
        # xarray warns unless it finds this copy of the metadata. Other readers may ignore it.
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        segmentation.stages(stages_of(export)).to_zarr(path)
    yield None


KINDS = [
    ExportKind(
        name="stages",
        summary="the arrays of some stages, for xarray",
        formats=("zarr",),
        options=["include"],
        requires="include",
        reads=stages_of,
        write=_write,
    )
]
