"""The hand-written kernels match the libraries. `benchmarks/kernel_speed.py` times them."""

import runpy
from pathlib import Path

import pytest

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "kernel_speed.py"))


@pytest.fixture(scope="module")
def scene():
    return BENCHMARK["Scene"]((192, 128))


@pytest.mark.parametrize("group", BENCHMARK["GROUPS"], ids=lambda group: group.__name__)
def test_kernels_are_as_good_as_the_libraries(group, scene):
    verdicts = {pair.kernel: pair.as_good(pair.ours(), pair.theirs()) for pair in group(scene)}
    assert verdicts
    assert [kernel for kernel, as_good in verdicts.items() if not as_good] == []
