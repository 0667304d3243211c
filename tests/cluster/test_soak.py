from tests.soak import soak


def test_a_short_seed():
    counts = soak(seed=7, seconds=30)
    assert counts["PDB writes checked"] > 0
