"""Loading a user's stage by its import path, as its files are now, in any process."""

import importlib
import re
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...errors import UsageError
from ..stage import Entry, Outputs, Stage
from ..stage_inputs import StageInputs
from .user_code import import_root, key_of_code, user_modules

IMPORT_PATH = re.compile(r"(?P<folder>.*[/\\])?(?P<module>\w+(\.\w+)*?)(\.py)?:(?P<name>\w+)")

_importing = threading.RLock()
_imported: dict[str, tuple[str, dict[str, Path]]] = {}
"""By module, the key and the files of the code that this process runs."""
_added_folders: list[str] = []


@dataclass(frozen=True)
class UserStage:
    """Where a stage is declared. It holds only text, so a worker imports the code for itself."""

    path: str
    """As `stages` takes it, from whichever working folder."""
    module: str
    name: str
    folders: tuple[str, ...]
    """Searched for its modules, after `sys.path`."""
    code: str
    """The key of its source files."""

    @classmethod
    def find(cls, path: str, relative_to: Path) -> Self:
        """`path` is "package.module:NAME" or "folder/module.py:NAME"."""
        if not (match := IMPORT_PATH.fullmatch(path.strip())):
            raise UsageError(f"Stage {path!r}: write it as module:NAME or folder/module.py:NAME.")
        module, name = match["module"], match["name"]
        folder = (relative_to / Path(match["folder"] or "").expanduser()).resolve()
        with _importing:
            _search_also([str(folder), str(Path.cwd())])
            modules = user_modules(module) if module != "__main__" else {}
        if not (file := modules.get(module)):
            raise UsageError(
                f"Stage {path}: there is no module {module} in {folder}, or on Python's path."
            )
        if str(file) == getattr(sys.modules["__main__"], "__file__", None):
            raise UsageError(f"Stage {path}: the script declares it, so pass the stage itself.")
        root = import_root(module, file)
        if match["folder"] and root.resolve() != folder:
            raise UsageError(
                f"Stage {path}: Python already imports {module} from {file}. Rename your file."
            )
        path = f"{root / module}:{name}" if root == folder else f"{module}:{name}"
        with _importing:
            while True:
                folders = dict.fromkeys(str(import_root(*each)) for each in modules.items())
                found = cls(path, module, name, tuple(folders), key_of_code(modules))
                found.load()
                # Importing it may have extended `sys.path`, and so revealed more of its modules.
                if (now := user_modules(module)).keys() <= modules.keys():
                    return found
                modules = now

    def load(self) -> Stage[Any]:
        """Raises UsageError if this process does not see the very code that was keyed."""
        with _importing:
            _search_also(list(self.folders))
            if self.module not in sys.modules or _imported.get(self.module, [""])[0] != self.code:
                self._import_afresh()
            stage = getattr(sys.modules[self.module], self.name, None)
        if not isinstance(stage, Stage):
            raise UsageError(f"Stage {self.path}: {self.name} is no motionmask.Stage there.")
        return stage

    def compute(self, inputs: StageInputs, settings: Mapping[str, Any]) -> Outputs:
        stage = self.load()
        unimported = _imported[self.module][1].keys() - sys.modules.keys()
        search_path = list(sys.path)
        for entry in stage.compute(inputs, stage.settings.model_validate(settings)):
            check_values(stage, entry)
            yield entry
        # If its function extended the path, this process would key more modules than others do.
        sys.path[:] = [folder for folder in sys.path if folder in search_path]
        if unimported & sys.modules.keys():  # Its function has imported files, perhaps edited ones.
            self._check_code()

    def _import_afresh(self) -> None:
        """A notebook or a worker may hold an older version, and so may Python's bytecode cache."""
        modules = self._check_code()
        for name, file in modules.items():
            sys.modules.pop(name, None)
            if parent := sys.modules.get(name.rpartition(".")[0]):
                vars(parent).pop(name.rpartition(".")[2], None)
            with suppress(OSError):  # It goes by a file's size, and its time in whole seconds.
                Path(cache_from_source(file)).unlink()
        importlib.import_module(self.module)
        _imported[self.module] = self.code, modules

    def _check_code(self) -> dict[str, Path]:
        modules = user_modules(self.module)
        if key_of_code(modules) != self.code:
            _imported.pop(self.module, None)
            cause = "differs from the code that the run began with" if modules else "is not found"
            raise UsageError(f"The module {self.module} {cause}.")
        return modules


def check_values(stage: Stage[Any], entry: Entry) -> None:
    """Refuse what would be stored, or exported, as something else."""
    for name in stage.writes.keys() & entry.keys():
        if misfit := stage.writes[name].misfit(entry[name]):
            raise ValueError(f"{stage.name}.{name} {misfit}.")
    if "masks" in (stage.name, stage.role) and {"score", "mask"} <= entry.keys():
        score, mask = np.asarray(entry["score"]), np.asarray(entry["mask"]) > 0
        if score.shape != mask.shape or np.where(mask, score < 0.5, score > 0.5).any():
            raise ValueError(
                f"{stage.name}.mask is not where {stage.name}.score is above 0.5. The exports draw "
                "their outlines from the score, so change both alike."
            )


def _search_also(folders: list[str]) -> None:
    """At the end of `sys.path`, so that a user's `dask.py` shadows nothing."""
    kept = [folder for folder in sys.path if folder not in _added_folders]
    _added_folders[:] = [folder for folder in dict.fromkeys(folders) if folder not in kept]
    sys.path[:] = [*kept, *_added_folders]
    importlib.invalidate_caches()
