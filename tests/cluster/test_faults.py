"""It converges after each fault, deletes nothing wrongly, and does not loop hot."""

import itertools
from datetime import datetime

import pytest

from tests.cluster.helpers import DRIFT, PDBS, WEB, protected_web, uid, wait_for_spec
from tests.sandbox.api import PDB
from tests.sandbox.control_plane import ControlPlane, free_port
from tests.sandbox.objects import deployment, manifest, our_pdb, pdb, selector
from tests.sandbox.process import Controller
from tests.sandbox.proxy import LOSE_REPLY, WRITES, Reply
from tests.sandbox.space import Space
from tests.sandbox.waiting import until

THROTTLED = Reply(429, headers={"Retry-After": "1"})


def test_a_third_of_writes_fail_or_lose_their_reply(space, proxy, start, settle):
    faults = itertools.cycle([THROTTLED, Reply(500), Reply(503), LOSE_REPLY])
    turns = itertools.cycle([True, False, False])
    rule = proxy.on(WRITES, PDBS, lambda _: next(faults), when=lambda _: next(turns))
    names = [f"web{number}" for number in range(9)]
    controller = start()
    space.start(*map(deployment, names))
    before = space.wait_for_pdbs(*(f"{name}-pdb-controller" for name in names))
    for name in names[:4]:
        space.scale(name, 1)
    for name in names[4:]:
        space.patch(PDB, f"{name}-pdb-controller", DRIFT)
    for name in space.wait_for_pdbs(*(f"{name}-pdb-controller" for name in names[4:])):
        assert uid(wait_for_spec(space, name, maxUnavailable=1)) == uid(before[name])
    assert rule.hits >= 6
    assert len(proxy.seen(WRITES)) < 70
    assert controller.metric("pdbctl_writes_total", result="error") > 0


def test_a_429_is_retried_after_its_retry_after_whatever_wakes_the_key(space, proxy, start):
    controller = start("--interval=50ms")
    proxy.on("create", PDBS, Reply(429, headers={"Retry-After": "2"}), times=1)
    space.create(deployment("web"))
    controller.wait_for(action="added")
    refused, retried = proxy.seen("create")
    assert retried.at - refused.at >= 2


@pytest.mark.parametrize("expire", [False, True], ids=["cut", "410"])
def test_deletes_that_a_broken_watch_missed_are_found(space, proxy, start, expire):
    space.start(deployment("api"), deployment("db"), pdb("theirs", selector({"app": "api"})))
    controller = start()
    kept = protected_web(space)
    with proxy.holding(PDBS, "deployments"):
        space.delete(PDB, "theirs")
        space.delete("Deployment", "db", propagationPolicy="Orphan")
        until(lambda: not space.get("Deployment", "db"))
        proxy.cut_watches(expire=expire)
    assert uid(space.wait_for_pdbs(WEB, "api-pdb-controller")[WEB]) == uid(kept)
    assert len(controller.logs("cache_synced", kind="Deployment")) == 1 + expire


def test_an_expired_continue_starts_the_list_again(space, proxy, start):
    space.create(*(pdb(f"filler-{number}", None) for number in range(260)))
    space.start(deployment("web"), pdb("zz-last-page", selector({"app": "web"})))

    def expire(_):
        space.delete(PDB, "filler-0")
        return Reply(410, "Expired")

    rule = proxy.on("list", PDBS, expire, times=1, when=lambda request: "continue" in request.query)
    controller = start("--no-watch-drains")  # or it would cache other tests' PDBs too
    controller.wait_for(workload="web", reason="UserBudget")
    assert rule.hits == 1
    assert controller.wait_for("cache_synced", kind=PDB)["objects"] == 260
    assert not proxy.seen(WRITES)


def test_a_silently_stalled_watch_is_given_up(space, proxy, start):
    controller = start()
    protected_web(space)
    proxy.stall_watches("deployments")
    space.scale("web", 1)
    controller.wait_for(action="removed", timeout=120)
    assert "no answer" in controller.wait_for("cache_failed", kind="Deployment")["error"]


def test_nothing_is_written_while_the_pdb_cache_is_broken(space, proxy, start):
    controller = start()
    until(lambda: proxy.is_watching(PDBS))
    broken = proxy.on("watch", PDBS, Reply(500))
    proxy.cut_watches(PDBS)
    until(lambda: broken.hits)
    space.start(pdb("theirs", selector({"app": "web"})), deployment("web"), deployment("api"))
    controller.wait_for(workload="api", reason="Protected")
    assert controller.metric("pdbctl_cache_synced", kind=PDB) == 0
    assert not proxy.seen("create")
    proxy.clear()
    space.wait_for_pdbs("theirs", "api-pdb-controller")
    controller.wait_for(workload="web", reason="UserBudget")
    assert [request.name for request in proxy.seen("create")] == ["api-pdb-controller"]


@pytest.mark.parametrize("kind", ["Deployment", "Namespace"])
def test_nor_while_the_cache_of_its_workload_or_namespace_is(space, proxy, start, kind):
    controller = start()
    resource = f"{kind.lower()}s"
    protected_web(space)
    proxy.on("watch", resource, Reply(500))
    proxy.cut_watches(resource)
    until(lambda: controller.metric("pdbctl_cache_synced", kind=kind) == 0)
    space.create(pdb("theirs", selector({"app": "web"})))
    controller.wait_for(workload="web", reason="UserBudget")
    until(controller.is_idle)
    assert not proxy.seen("delete")
    proxy.clear()
    space.wait_for_pdbs("theirs")


def test_the_api_server_is_killed_and_restarted():
    with (
        ControlPlane(frugal=True) as plane,
        Controller(plane.folder, "run", "--kubeconfig", plane.kubeconfig) as controller,
    ):
        space = Space(plane.api)
        kept = protected_web(space)
        space.start(deployment("api"))
        space.wait_for_pdbs(WEB, "api-pdb-controller")
        plane.kill("kube-apiserver")
        assert plane.url in controller.wait_for("cache_failed", count=8)["error"]
        assert controller.http("/healthz").status == 200
        plane.start_api_server()
        space.scale("api", 1)
        assert uid(space.wait_for_pdbs(WEB)[WEB]) == uid(kept)
        assert len(controller.logs("cache_failed")) < 60
        assert not [line for line in controller.logs() if "exception" in line]


def test_an_unreachable_server_is_retried_with_backoff(plane, start):
    url = f"https://127.0.0.1:{free_port()}"
    controller = start(kubeconfig=plane.write_kubeconfig(url), wait=False)
    controller.wait_for("cache_failed", kind="Deployment", count=5)
    failures = controller.logs("cache_failed", kind="Deployment")
    assert all(
        url in failure["error"] and "Connect call failed" in failure["error"]
        for failure in failures
    )
    first, fifth = (datetime.fromisoformat(failures[number]["timestamp"]) for number in (0, 4))
    assert (fifth - first).total_seconds() > 1
    assert (controller.http("/healthz").status, controller.http("/readyz").status) == (200, 503)
    assert controller.stop() == 0


def test_the_controller_is_killed_in_mid_pass(space, proxy, start, settle):
    first = start()
    proxy.on("create", PDBS, lambda _: first.kill(), times=1)
    space.start(deployment("web"), deployment("canary", 2, {"app": "web", "track": "canary"}))
    until(lambda: first.process.poll())
    start()
    space.wait_until_protected_and_evictable("web", WEB)
    space.wait_until_protected_and_evictable("canary", "canary-pdb-controller")


def test_writes_denied_in_one_namespace_hold_up_no_other(space, other, proxy, start):
    denied = proxy.on(
        "create",
        PDBS,
        Reply(403, "Forbidden"),
        when=lambda request: request.namespace == other.name,
    )
    controller = start("--workers=1", errors=True)
    other.start(deployment("web"))
    failure = controller.wait_for("pass_failed", level="error", count=9)
    assert f"create poddisruptionbudgets.policy in namespace {other.name}" in failure["error"]
    protected_web(space)
    attempts = proxy.seen("create", namespace=other.name)
    assert attempts[8].at - attempts[0].at > 0.3
    denied.times = 0
    other.wait_for_pdbs(WEB)


def test_a_permission_that_is_missing_at_start(plane, space, start):
    rule = {
        "apiGroups": ["*"],
        "resources": ["deployments", PDBS, "namespaces", "events"],
        "verbs": ["*"],
    }
    plane.api.create(manifest("ClusterRole", space.name) | {"rules": [rule]})
    plane.run(
        "kubectl",
        "create",
        "clusterrolebinding",
        space.name,
        f"--clusterrole={space.name}",
        f"--user={space.name}",
    )
    space.create(our_pdb("db", "StatefulSet/db", None))
    kubeconfig = plane.write_kubeconfig(**{"token": plane.token, "as": space.name})
    controller = start(kubeconfig=kubeconfig, wait=False, errors=True)
    assert (
        "list statefulsets.apps"
        in controller.wait_for(level="error", kind="StatefulSet", count=3)["error"]
    )
    assert (controller.http("/readyz").status, list(space.pdbs())) == (503, ["db"])
    plane.api.patch("ClusterRole", None, space.name, {"rules": [rule | {"resources": ["*"]}]})
    space.wait_for_pdbs()


@pytest.mark.parametrize("undo", ["drift", "delete"])
def test_a_rival_that_keeps_undoing_our_write(space, proxy, start, undo):
    controller = start()
    protected_web(space)
    while len(controller.logs("pdb_updated" if undo == "drift" else "pdb_added")) < 8:
        if undo == "drift":
            wait_for_spec(space, maxUnavailable=1)
            space.patch(PDB, WEB, DRIFT)
        else:
            space.wait_for_pdbs(WEB)
            space.delete(PDB, WEB)
    wait_for_spec(space, maxUnavailable=1)
    times = [request.at for request in proxy.seen((*WRITES, "patch"), None)]
    assert max(sum(first <= at < first + 10 for at in times) for first in times) < 15
    assert times[-1] - times[0] > 5
    assert len(controller.warnings()) == 1


def test_a_watch_line_of_over_4_mib(space, proxy, start):
    sizes = []

    def measure(_resource, data):
        sizes.append(len(data))
        return data

    proxy.rewrite = measure
    start()
    huge = deployment("web", 0)
    huge["spec"]["paused"] = True  # so that no ReplicaSet copies it
    # Each of these takes six bytes in JSON.
    huge["spec"]["template"]["spec"]["containers"][0]["args"] = ["<" * 750_000]
    space.create(huge)
    protected_web(Space(space.api, f"{space.name}-after"))
    assert max(sizes) > 4 * 2**20
    assert len(proxy.seen("list", "deployments")) == 1


@pytest.mark.parametrize(
    ("resource", "field"), [("deployments", b'"replicas":2'), (PDBS, b'"maxUnavailable":1')]
)
def test_an_object_that_cannot_be_decoded_is_unknown_not_absent(
    space, proxy, start, settle, resource, field
):
    first = start()
    before = protected_web(space)
    first.stop()
    proxy.requests.clear()
    garbled = field.split(b":")[0] + b':{"not":"a number"}'
    proxy.rewrite = lambda seen, data: (
        data.replace(field, garbled) if seen == resource and b'"web' in data else data
    )
    controller = start()
    space.start(deployment("api", 3, annotations={"pdbctl/max-unavailable": "2"}))
    controller.wait_for(action="added", workload="api")
    assert controller.logs("object_unreadable", namespace=space.name)
    assert [request.name for request in proxy.seen(WRITES)] == ["api-pdb-controller"]
    assert uid(space.get(PDB, WEB)) == uid(before)


def test_an_event_is_sent_again_after_a_network_error_and_only_once(space, proxy, start):
    faults = iter([Reply(503), LOSE_REPLY])
    rule = proxy.on("create", "events", lambda _: next(faults), times=2)
    start()
    space.create(deployment("web", 1, annotations={"pdbctl/enabled": "perhaps"}))
    until(lambda: any(request.status == 200 for request in proxy.seen("patch", "events")))
    assert rule.hits == 2
    assert [event["count"] for event in space.events("InvalidAnnotation")] == [1]


def test_a_namespace_that_is_made_again_is_warned_about_again(plane, space, start):
    start()
    name = f"{space.name}-again"
    for _ in range(2):
        again = Space(plane.api, name, annotations={"pdbctl/enabled": "perhaps"})
        again.create(deployment("web", 0))
        until(lambda again=again: again.events("InvalidAnnotation"))
        plane.api.delete("Namespace", None, name)
        until(lambda: not plane.api.get("Namespace", None, name))
