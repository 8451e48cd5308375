"""The algorithms, a folder for each method: arrays in, arrays out.

After `from motionmask.vision import common`, `common.flow` imports that module on first use. So
planning loads no algorithm, and a worker loads only those of the stages that it runs.
"""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType


def import_on_use(package: str) -> Callable[[str], ModuleType]:
    """A `__getattr__` for a package, which imports its modules."""

    def module(name: str) -> ModuleType:
        if not find_spec(f"{package}.{name}"):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return import_module(f"{package}.{name}")

    return module
