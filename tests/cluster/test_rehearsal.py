"""Predictions of `rehearse` and `check --node`, each beside the real drain that follows."""

import pytest

from tests.flags import for_a_command
from tests.sandbox.control_plane import free_port
from tests.sandbox.darkness import Darkness
from tests.sandbox.objects import manifest, pdb, selector
from tests.sandbox.pool import Pool
from tests.sandbox.scenes import HOST, REQUIRED
from tests.sandbox.upgrader import Upgrader
from tests.sandbox.waiting import until
from tests.sandbox.webhook import evictions_go_to, surge_flags, wait_until_called

KINDS = "nodes,ns,pods,deploy,sts,jobs,pdb,pvc,pv,svc,endpointslices"
KINDS += ",validatingwebhookconfigurations,mutatingwebhookconfigurations"
SURGE = {"annotations": {"pdbctl/surge": "true", "pdbctl/surge-timeout": "4s"}}


def needing(cpu, **more):
    return {
        "containers": [{"name": "app", "image": "example", "resources": {"requests": {"cpu": cpu}}}]
    } | more


@pytest.fixture
def pool(plane, space):
    with Pool(plane, space, size=2, cpu="4") as pool:
        yield pool


@pytest.fixture
def rehearse(cli, space):
    def rehearse(*flags, **options):
        own = ("-o", "json", f"--selector=pool={space.name}")
        return cli("rehearse", *own, *flags, namespace=None, **{"expect": None} | options)

    return rehearse


def check_node(cli, node, *flags):
    report = cli("check", "-o", "json", "--fail-on=none", f"--node={node}", *flags).json
    return {
        (finding["code"], *finding["workloads"]): finding
        for finding in report["findings"] + report["notices"]
    }


def test_a_full_pool_sticks_as_foretold_and_finishes_with_the_extra_node(
    plane, space, pool, rehearse, tmp_path
):
    space.start(pool.app(replicas=4, pod=needing("2")), pdb("web", selector({"app": "web"})))
    space.wait_until_protected_and_evictable("web", "web")
    live = rehearse(expect=1).json
    assert (live["verdict"], live["extra_nodes_needed"]) == ("sticks", 1)
    dumped = plane.run("kubectl", "get", KINDS, "-A", "-oyaml", "--show-managed-fields").stdout
    (tmp_path / "dump.yaml").write_text(dumped)
    from_the_dump = rehearse("-f", tmp_path / "dump.yaml", expect=1).json
    assert from_the_dump | {"notes": []} == live | {"notes": []}

    first = Upgrader(plane, space, patience=2).upgrade(pool.nodes[:1])
    assert first.stuck == {"web": True}
    space.wait_until_protected_and_evictable("web", "web")
    assert rehearse("--extra-nodes=1", expect=0).json["dark"] == []
    darkness = Darkness(plane.api, space.name)
    second = Upgrader(plane, space).upgrade([pool.nodes[1], *first.copies], extra_nodes=1)
    pool.nodes += second.copies
    assert (second.stuck, darkness.seconds()) == ({}, {})


def test_a_surge_with_no_room_is_foretold_to_go_dark(plane, space, pool, start, cli, rehearse):
    space.start(
        pool.app("big", pod=needing("3"), metadata=SURGE), pool.app("fat", pod=needing("3"))
    )
    space.start(pool.app("small", pod=needing("0"), metadata=SURGE))
    port = free_port()
    flags = (*surge_flags(plane, port), "--no-surge")
    controller = start(*flags, f"--lease-namespace={space.name}")
    flags = for_a_command(flags)
    (node,) = (pod["spec"]["nodeName"] for pod in space.list("Pod", labelSelector="app=big"))
    found = check_node(cli, node, *flags)
    assert "(NoRoom)" in found["GoesDark", "Deployment/big"]["message"]
    assert found["GoesDark", "Deployment/big"]["fix"] == "Add a node with 3 CPU free."
    assert found["NowhereToGo", "Deployment/big"]["severity"] == "notice"
    assert not any("Deployment/big" in key for key in check_node(cli, node, *flags, "--autoscaled"))
    foretold = {entry["workload"].partition("/")[2] for entry in rehearse(*flags).json["dark"]}

    with evictions_go_to(plane, port, space.name):
        wait_until_called(plane.api, space.name, controller)
        darkness = Darkness(plane.api, space.name)
        pool.nodes += Upgrader(plane, space, patience=2).upgrade(pool.nodes[:]).copies
    assert {name for _, name in darkness.seconds()} == foretold == {"big", "fat"}


def test_a_surge_may_lose_the_race_for_room_but_karpenter_adds_some(plane, space, pool, cli):
    pool.start_on(
        pool.node, pool.app("cart", pod=needing("1"), metadata=SURGE), pool.app(pod=needing("2"))
    )
    space.start(pool.app("other", pod=needing("2")))
    flags = for_a_command(surge_flags(plane, free_port()))
    dark = ("GoesDark", "Deployment/cart")
    assert "(NoRoom)" in check_node(cli, pool.node, *flags)[dark]["message"]
    pool.kubectl("label", "node", pool.node, "karpenter.sh/nodepool=default")
    assert dark not in check_node(cli, pool.node, *flags)
    assert dark in check_node(cli, pool.node, *flags, "--no-autoscaled")


def test_each_of_three_surges_may_be_the_one_that_finds_no_room(plane, space, pool, cli):
    pool.start_on(pool.node, *(pool.app(name, pod=needing("1")) for name in "abc"))
    space.start(pool.app("other", pod=needing("2")))
    found = check_node(cli, pool.node, *for_a_command(surge_flags(plane, free_port())))
    assert all("(NoRoom)" in found["GoesDark", f"Deployment/{name}"]["message"] for name in "abc")


@pytest.mark.parametrize("cause", ["topology spread", "too little cpu"])
def test_a_nodes_pods_are_placed_together(plane, space, pool, cli, cause):
    """Either pod would fit on its own."""
    if cause == "topology spread":
        spread = {"maxSkew": 1, "topologyKey": HOST, "labelSelector": selector({"app": "web"})}
        pod = {"topologySpreadConstraints": [spread | {"whenUnsatisfiable": "DoNotSchedule"}]}
        pool.grow()
        space.start(pool.app(replicas=6, pod=pod))
    else:
        pool.start_on(pool.node, pool.app(replicas=2, pod=needing("2")))
        space.start(pool.app("other", pod=needing("1")))
    space.start(pdb("web", selector({"app": "web"}), maxUnavailable=2))
    space.wait_until_protected_and_evictable("web", "web")
    warned = check_node(cli, pool.node)["NowhereToGo", "Deployment/web"]
    assert (warned["severity"], f"by {cause}" in warned["message"]) == ("warning", True)
    pool.drain(pool.node)
    until(lambda: "Unschedulable" in str(space.list("Pod")))


def test_a_pod_fits_once_the_one_that_it_needs_beside_it_has_moved(space, pool, cli):
    beside_cache = {"topologyKey": HOST, "labelSelector": selector({"app": "cache"})}
    pod = {"affinity": {"podAffinity": {REQUIRED: [beside_cache]}}}
    pool.start_on(pool.node, pool.app("cache"), pool.app("api", pod=pod))
    assert ("NowhereToGo", "Deployment/api") not in check_node(cli, pool.node)
    pool.drain(pool.node)
    until(lambda: [pod["spec"].get("nodeName") for pod in space.list("Pod")] == [pool.nodes[1]] * 2)


def test_a_missing_right_is_named(plane, space, cli):
    space.create(manifest("ServiceAccount", "nobody"))
    token = plane.run("kubectl", "-n", space.name, "create", "token", "nobody").stdout.strip()
    done = cli("rehearse", namespace=None, kubeconfig=plane.write_kubeconfig(token=token), expect=2)
    assert "cannot list nodes" in done.stderr
