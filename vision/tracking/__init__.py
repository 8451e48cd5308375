"""Object ids: telling apart and following the objects in any preset's masks."""

from typing import TYPE_CHECKING

from .. import import_on_use

if TYPE_CHECKING:
    from . import cells, counting, linking  # noqa: F401
else:
    __getattr__ = import_on_use(__name__)
