"""Finding the source files that a user's module runs, without running any of them."""

import ast
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path

from ...store.keys import key_of

LIBRARY_FOLDERS = [
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
]


def user_modules(module: str, *, libraries: bool = True) -> dict[str, Path]:
    """This module's file, and those of all that it imports, but for other installed libraries.

    Without `libraries`, an installed module's own package is left out too.
    """
    package = module.partition(".")[0] if libraries else None
    found: dict[str, Path] = {}
    seen, unseen = set(), [module]
    while unseen:
        name = unseen.pop()
        if name in seen or name.partition(".")[0] == "motionmask":
            continue
        seen.add(name)
        for spec in _specs(name):
            file = Path(spec.origin or "")
            is_library = any(map(file.is_relative_to, LIBRARY_FOLDERS))
            if is_library and spec.name.partition(".")[0] != package:
                break
            if file.suffix == ".py" and spec.name not in found:
                found[spec.name] = file
                unseen += _imported_names(file, spec.parent)
    return found


def key_of_code(modules: dict[str, Path]) -> str:
    """Comments and layout do not count."""
    return key_of({name: ast.unparse(_parse(file)) for name, file in modules.items()})


def import_root(name: str, file: Path) -> Path:
    """The folder from which a module is imported under this name."""
    return file.parents[name.count(".") + (file.name == "__init__.py")]


def _specs(name: str) -> Iterator[ModuleSpec]:
    """Those of "a", "a.b" and "a.b.c", as far as they are modules."""
    top, *parts = name.split(".")
    spec = next(filter(None, (finder.find_spec(top, None) for finder in sys.meta_path)), None)
    while spec:
        yield spec
        if not (parts and spec.submodule_search_locations):
            return
        # By its last name alone, since a namespace package would look for its parent's module.
        child = PathFinder.find_spec(part := parts.pop(0), list(spec.submodule_search_locations))
        if child:
            child.name = f"{spec.name}.{part}"
        spec = child


def _imported_names(file: Path, package: str | None) -> Iterator[str]:
    for node in ast.walk(_parse(file)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # Python reports it, if that line is ever run.
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)


def _parse(file: Path) -> ast.Module:
    return ast.parse(file.read_bytes(), file)
