from tests.soak import soak


def test_a_short_seed(tmp_path):
    counts = soak(seed=7, seconds=20, evidence=tmp_path / "evidence")
    assert counts["PDB writes checked"] > 0
    assert counts["eviction held"] > 0
    assert not (tmp_path / "evidence").exists()
