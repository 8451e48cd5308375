import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("MOTIONMASK_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("needs the benchmark data: set MOTIONMASK_DATA to its folder")
    return DATA
