import pytest

from tests.cluster.drains.stalls import release_all_pods
from tests.sandbox.pool import Pool


@pytest.fixture
def pool(plane, space):
    with Pool(plane, space, size=1) as pool:
        yield pool
    release_all_pods(space)
