"""A user's stage that no worker can import, since a notebook or the running script declares it."""

import hashlib
import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType
from typing import Any, Self

import cloudpickle

from ...errors import UsageError
from ...store.keys import key_of
from ..stage import Outputs, Stage, StageSettings
from ..stage_inputs import StageInputs
from .user_code import key_of_code, user_modules
from .user_stages import check_values

SUFFIX = ".stage"


@dataclass(frozen=True)
class PickledStage:
    """As `UserStage`, but it carries the stage itself."""

    path: str
    name: str
    code: str
    content: bytes = field(repr=False, compare=False)

    @classmethod
    def find(cls, path: str) -> Self:
        """Of what `save_stage` has returned."""
        if Path(path).parent != Path(_folder().name):
            raise UsageError(f"Stage {path!r}: write it as module:NAME or folder/module.py:NAME.")
        content = Path(path).read_bytes()
        return cls(path, _unpickled(content).name, Path(path).stem, content)

    def load(self) -> Stage[Any]:
        return _unpickled(self.content)

    def compute(self, inputs: StageInputs, settings: Mapping[str, Any]) -> Outputs:
        stage = self.load()
        for entry in stage.compute(inputs, stage.settings.model_validate(settings)):
            check_values(stage, entry)
            yield entry


def save_stage(stage: Stage[Any]) -> str:
    """A path that `stages` takes in this process. A request holds only plain values."""
    try:
        content, key = cloudpickle.dumps(stage), _key_of_stage(stage)
    except Exception as error:  # Whatever an object's own pickling raises.
        raise UsageError(
            f"The stage {stage.name} uses something that cannot be sent to a worker ({error}). "
            "Make that inside its function, or declare the stage in a file."
        ) from None
    (path := Path(_folder().name, key + SUFFIX)).write_bytes(content)
    return str(path)


@cache
def _folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="motionmask-")


@lru_cache(16)
def _unpickled(content: bytes) -> Stage[Any]:
    return cloudpickle.loads(content)


class _Fingerprint(cloudpickle.Pickler):
    """Leaves out where the code stands, which differs each time that a notebook's cell runs."""

    def __init__(self, file: BytesIO) -> None:
        super().__init__(file)
        self.fast = True  # Or equal values would differ by which of them are one object.
        self.modules: set[str] = set()
        self._seen: dict[int, int] = {}

    def persistent_id(self, value: Any) -> Any:
        if inspect.isfunction(value) or inspect.isclass(value):
            if id(value) in self._seen:
                return self._seen[id(value)]
            self._seen[id(value)] = len(self._seen)
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        return None

    def reducer_override(self, obj: Any) -> Any:
        if inspect.ismodule(obj):
            self.modules.add(obj.__name__)
        elif inspect.isfunction(obj) or inspect.isclass(obj):
            self.modules.add(obj.__module__)
        if isinstance(obj, CodeType):
            return tuple, ((obj.co_code, obj.co_consts, obj.co_names, obj.co_varnames),)
        return super().reducer_override(obj)


def _key_of_stage(stage: Stage[Any]) -> str:
    """Its functions, the values that they use, and the user's modules that they call."""
    fingerprint = _Fingerprint(file := BytesIO())
    fingerprint.dump(replace(stage, settings=StageSettings))  # The values are keyed themselves.
    packages = {name for name in fingerprint.modules if name and name != "__main__"}
    own = {
        name: file
        for each in packages
        for name, file in user_modules(each, libraries=False).items()
    }
    return key_of(hashlib.sha256(file.getvalue()).hexdigest(), key_of_code(own))
