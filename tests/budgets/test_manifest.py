from pdbctl.budgets import manifest
from tests.world import World, workload

WEB = "web-pdb-controller"


def test_overwriting_keeps_what_it_does_not_know():
    desired = World(web := workload("web")).decide(web).verdict.desired
    theirs = {"kind": "App", "name": "x", "uid": "1"}
    raw = {
        "future": 1,
        "metadata": {"name": WEB, "future": 2, "ownerReferences": [theirs]},
        "spec": {"minAvailable": 1},
    }
    result = manifest.overwrite(raw, desired)
    assert (result["future"], result["metadata"]["future"]) == (1, 2)
    assert result["metadata"]["ownerReferences"][0] == theirs
    assert "minAvailable" not in result["spec"]
