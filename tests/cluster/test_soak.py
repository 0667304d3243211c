"""A short soak, and proof that its checks can fail."""

import json
from contextlib import closing

import pytest

from tests.sandbox.objects import our_pdb, selector
from tests.sandbox.waiting import until
from tests.soak import soak
from tests.soak.drains import JUDGED, require_no_surge
from tests.soak.evidence import Journal, keeping_evidence
from tests.soak.referee import Referee


def test_a_short_seed(tmp_path):
    counts = soak(seed=7, seconds=20, evidence=tmp_path / "evidence")
    assert counts["PDB writes checked"] > 0
    assert counts[JUDGED] > 0
    assert not (tmp_path / "evidence").exists()


def test_an_overlap_that_is_soon_gone_fails_it_and_leaves_evidence(plane, space, tmp_path):
    journal, folder = Journal(), tmp_path / "evidence"

    def create(name):
        space.create(our_pdb(name, f"Deployment/{name}", selector({"app": "api"})))
        until(lambda: name in str(journal.entries))

    with closing(Referee(plane, [space], [], journal)) as referee:
        for name in ("one-of-two", "two-of-two"):
            create(name)
        for name in space.pdbs():
            space.delete("PodDisruptionBudget", name)
        with (
            pytest.raises(AssertionError, match="overlapped"),
            keeping_evidence(folder, plane, [], journal),
        ):
            referee.judge_at_rest()
    for kept in ("failure.txt", "journal.jsonl"):
        assert "two-of-two" in (folder / kept).read_text()
    assert space.name in (folder / "namespaces.jsonl").read_text()
    assert (folder / "kube-apiserver.log").exists()


@pytest.mark.parametrize(
    ("record", "complaint"),
    [
        ({"deadline": "2020-01-01T00:00:00Z"}, "has not ended"),
        ({"failed": True}, "not undone"),
        (None, "not undone"),
    ],
)
def test_a_surge_that_was_not_wound_up_fails_it(record, complaint):
    annotations = {"pdbctl/surge-state": json.dumps(record)}
    deployment = {
        "metadata": {"name": "lone", "generation": 2, "annotations": annotations},
        "spec": {"template": {"metadata": {"annotations": {"pdbctl/restarted-at": "then"}}}},
        "status": {"observedGeneration": 2, "replicas": 2, "unavailableReplicas": 1},
    }
    with pytest.raises(AssertionError, match=complaint):
        require_no_surge(deployment, has_room=False)
