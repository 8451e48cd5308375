"""What the preset `best` adds: outlines by a pretrained model."""

from typing import TYPE_CHECKING

from .. import import_on_use

if TYPE_CHECKING:
    from . import blobs, candidates, choosing, detector, following, prompting, running, sam, views  # noqa: F401
else:
    __getattr__ = import_on_use(__name__)
