"""Every stage, as one declaration each."""

from typing import Any

from ..stage import Stage
from . import best, default, footage, hu, objects, shared, zhang

STAGES: dict[str, Stage[Any]] = {
    stage.name: stage
    for module in (footage, shared, hu, zhang, default, best, objects)
    for stage in module.STAGES
}
