"""Zhang et al. (2016): inside-outside maps, non-local appearance and graph cuts."""

from typing import TYPE_CHECKING

from .. import import_on_use

if TYPE_CHECKING:
    from . import appearance, contacts, energy, inside, stillness  # noqa: F401
else:
    __getattr__ = import_on_use(__name__)
