import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def examples():
    """The folder of the data sets that ship with the project."""
    return Path(__file__).parents[1] / "examples" / "data"


@pytest.fixture(scope="session")
def real_data():
    """The folder of the larger real data sets, which are not part of the project."""
    if "MIXTURA_DATA" not in os.environ:
        pytest.skip("MIXTURA_DATA is not set")
    return Path(os.environ["MIXTURA_DATA"])
