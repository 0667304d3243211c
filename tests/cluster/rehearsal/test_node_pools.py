"""NodePools and NodeClaims are read from the cluster or a dump, or a note says what is assumed."""

import json

import pytest

from tests.cluster.rehearsal.helpers import app, dark_in, protect
from tests.sandbox.karpenter import Karpenter, all_rights_but_karpenters
from tests.sandbox.process import pdbctl


@pytest.fixture(autouse=True)
def karpenter(space, pool):
    """Only the NodeClaim lets a drift past the PDB, and only the NodePool's budget puts one off."""
    pool.start_on(pool.node, app(pool, "lone"))
    protect(space, "lone", minAvailable=1)
    with Karpenter(pool.api) as karpenter:
        for node, name, budget in zip(pool.nodes, ("open", "frozen"), ("1", "0"), strict=True):
            labels = {"karpenter.sh/nodepool": name}
            pool.api.patch("Node", None, node, {"metadata": {"labels": labels}})
            karpenter.add_node_pool(name, {"disruption": {"budgets": [{"nodes": budget}]}})
        karpenter.claim(pool.node, {"terminationGracePeriod": "1h"})
        yield karpenter


@pytest.fixture
def rehearse(cli, space):
    def rehearse(*flags, **options):
        own = ("-o", "json", f"--selector=pool={space.name}")
        return cli("rehearse", *own, *flags, namespace=None, expect=1, **options).json

    return rehearse


def dump(plane, kubeconfig, path):
    done = pdbctl(plane.folder, "dump", f"--kubeconfig={kubeconfig}")
    assert done.returncode == 0, done.stderr
    path.write_text(done.stdout)
    return done


def karpenters_kinds_in(dumped):
    items = json.loads(dumped.stdout)["items"]
    return sorted(item["kind"] for item in items if item["apiVersion"] == "karpenter.sh/v1")


def endings_in(report):
    return {entry["pool"]: entry["then"] for entry in report["stuck"]}


def test_a_dump_has_them_and_gives_the_clusters_own_results(plane, pool, cli, rehearse, tmp_path):
    path = tmp_path / "dump.json"
    dumped = dump(plane, plane.kubeconfig, path)
    assert karpenters_kinds_in(dumped) == ["NodeClaim", "NodePool", "NodePool"]

    live = rehearse()
    assert endings_in(live) == {"open": "forced", "frozen": "skipped"}
    assert set(dark_in(live)) == {"lone"}
    assert "nodepools" not in str(live["notes"])
    assert rehearse("-f", path, kubeconfig="/none") | {"notes": []} == live | {"notes": []}

    check = ("check", "-o", "json", f"--node={pool.nodes[1]}")
    findings = cli(*check, expect=1).json["findings"]
    assert [finding["code"] for finding in findings] == ["Pinned"]
    assert cli(*check, "-f", path, expect=1, kubeconfig="/none").json["findings"] == findings


def test_without_the_right_a_note_says_what_is_assumed(plane, space, pool, cli, rehearse, tmp_path):
    path = tmp_path / "dump.json"
    with all_rights_but_karpenters(plane, space) as kubeconfig:
        live = rehearse(kubeconfig=kubeconfig)
        checked = cli("check", f"--node={pool.nodes[1]}", kubeconfig=kubeconfig)
        dumped = dump(plane, kubeconfig, path)
    assumed = "a disruption budget of 10%, no limits and no terminationGracePeriod"
    assert endings_in(live) == {"open": "skipped"}
    assert assumed in str(live["notes"])
    assert assumed in " ".join((checked.stdout + checked.stderr).split())

    assert karpenters_kinds_in(dumped) == []
    assert "nodepools.karpenter.sh may not be listed" in dumped.stderr
    from_the_dump = rehearse("-f", path, kubeconfig="/none")
    assert endings_in(from_the_dump) == {"open": "skipped"}
    assert assumed in str(from_the_dump["notes"])
