import pytest

from tests.sandbox.pool import Pool


@pytest.fixture
def pool(plane, space):
    with Pool(plane, space, size=1) as pool:
        yield pool
