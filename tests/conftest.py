import pytest
from helpers import HIV
from hypothesis import settings

import medgraph as mg

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def hiv():
    return mg.read_data(HIV)
