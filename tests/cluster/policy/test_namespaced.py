"""A release with only Roles."""

from concurrent.futures import ThreadPoolExecutor

from tests.cluster.helpers import PDBS, WEB, protected_web, uid, wait_for_spec
from tests.sandbox.api import PDB
from tests.sandbox.helm import environment_of
from tests.sandbox.objects import deployment, our_pdb
from tests.sandbox.process import pdbctl
from tests.sandbox.proxy import WRITES, Reply
from tests.sandbox.space import Space
from tests.sandbox.waiting import until

FORBIDDEN = Reply(403, "Forbidden")


def only(*spaces):
    return "--namespaced", f"--namespaces={','.join(space.name for space in spaces)}"


def test_it_works_and_cleans_up_on_the_charts_roles_alone(
    plane, space, release, start_as_installed, proxy
):
    managed = {"namespaced": True, "namespaces": [space.name, release.namespace], "interval": "1s"}
    release.install(settings=managed, cleanupOnUninstall=True)
    assert not plane.api.get("ClusterRoleBinding", None, "pdbctl")
    controller = start_as_installed(server=proxy.url)
    protected_web(space, 3)
    space.annotate("Namespace", space.name, {"pdbctl/max-unavailable": "2"})
    wait_for_spec(space, maxUnavailable=2)
    until(lambda: space.events("BudgetAdded"))
    assert controller.stop() == 0
    assert not controller.warnings()
    read = {request.namespace for request in proxy.seen(("list", "watch"), None)}
    assert read == set(managed["namespaces"])
    with ThreadPoolExecutor() as pool:
        uninstalled = pool.submit(release.uninstall)
        (pod,) = until(lambda: release.home.pods("pdbctl-cleanup"))
        try:
            job = release.home.get("Job", "pdbctl-cleanup")
            kubeconfig = plane.write_kubeconfig(token=release.token("pdbctl-cleanup"))
            arguments = job["spec"]["template"]["spec"]["containers"][0]["args"]
            variables = environment_of(job) | {"KUBECONFIG": str(kubeconfig)}
            cleaned = pdbctl(plane.folder, *arguments, env=variables)
        finally:
            release.home.set_state(pod, "succeeded")
        uninstalled.result()
    assert (cleaned.returncode, space.pdbs()) == (0, {}), cleaned.stderr


def test_a_namespace_that_fails_holds_up_no_other_and_joins_later(space, other, start, proxy):
    kept = other.start(deployment("web"), deployment("api"), our_pdb(WEB, "Deployment/web", None))
    for resource in (PDBS, "statefulsets"):
        proxy.on("list", resource, FORBIDDEN, when=lambda request: request.namespace == other.name)
    election = ("--leader-election", f"--lease-namespace={space.name}")
    controller = start(*only(space, other), *election, errors=True)
    protected_web(space)
    controller.wait_for("cache_failed", namespace=other.name)
    assert controller.metric("pdbctl_cache_synced", kind="StatefulSet") == 0
    assert not proxy.seen(WRITES, namespace=other.name)
    assert not controller.logs("reason_changed", namespace=other.name)
    proxy.clear()
    other.wait_until_protected_and_evictable("web", WEB)
    assert uid(other.get(PDB, WEB)) == uid(kept)
    other.wait_for_pdbs(WEB, "api-pdb-controller")
    assert proxy.look_ups(other.name), "its first create went without a survey"


def test_it_does_without_a_namespace_that_it_may_not_read(space, start, proxy):
    refusals = proxy.on("get", "namespaces", FORBIDDEN)
    controller = start(*only(space), "--interval=200ms")
    protected_web(space)
    until(lambda: refusals.hits > 2)
    assert [line["event"] for line in controller.warnings()] == ["namespace_unavailable"]


def test_losing_that_right_deletes_nothing_even_after_a_restart(space, start, proxy):
    space.annotate("Namespace", space.name, {"pdbctl/enabled": "true"})
    flags = (*only(space), "--opt-in", "--interval=200ms")
    first = start(*flags)
    protected_web(space)
    refusals = proxy.on("get", "namespaces", FORBIDDEN)
    until(lambda: refusals.hits > 3)
    first.stop()
    assert start(*flags).wait_for("reason_changed")["reason"] == "Protected"
    assert not proxy.seen("delete")
    space.annotate("Deployment", "web", {"pdbctl/enabled": "false"})
    space.wait_for_pdbs()


def test_a_role_that_arrives_late_is_not_taken_for_a_withheld_right(space, start, proxy):
    space.annotate("Namespace", space.name, {"pdbctl/max-unavailable": "2"})
    space.start(deployment("web", 3))
    proxy.on(("get", "list"), None, FORBIDDEN)
    controller = start(*only(space), wait=False, errors=True)
    controller.wait_for("cache_failed", count=6)
    proxy.clear()
    assert space.wait_for_pdbs(WEB)[WEB]["spec"]["maxUnavailable"] == 2


def test_a_namespace_that_is_made_later(plane, space, start):
    start(*only(Space.existing(plane.api, f"{space.name}-later")))
    protected_web(Space(plane.api, f"{space.name}-later"))


def test_a_new_leader_writes_in_a_namespace_only_once_it_has_caught_up_there(
    space, other, start, proxy
):
    def is_its_catch_up(request):
        return request.namespace == other.name and "labelSelector" in request.query

    other.start(deployment("web"))
    proxy.on("list", PDBS, Reply(503), when=is_its_catch_up)
    controller = start(*only(space, other), "--leader-election", f"--lease-namespace={space.name}")
    protected_web(space)
    controller.wait_for("reason_changed", namespace=other.name, reason="Protected")
    until(controller.is_idle)
    assert not other.pdbs()
    proxy.clear()
    other.wait_for_pdbs(WEB)


def test_more_watches_than_a_usual_pool_has_connections(plane, space, start):
    empty = [Space.existing(plane.api, f"{space.name}-{number}") for number in range(40)]
    controller = start(*only(*empty, space), kubeconfig=plane.kubeconfig)
    until(lambda: controller.metric("pdbctl_cache_synced") == 4)
    protected_web(space)


def test_cleanup_goes_on_past_a_namespace_that_fails(plane, space, other, proxy):
    other.create(our_pdb(WEB, "Deployment/web", None))
    proxy.on("list", PDBS, FORBIDDEN, when=lambda request: request.namespace == space.name)
    flags = ("--yes", f"--kubeconfig={proxy.kubeconfig}", *only(space, other))
    done = pdbctl(plane.folder, "cleanup", *flags)
    assert (done.returncode, other.pdbs()) == (2, {})
    assert f"in namespace {space.name}: HTTP 403" in done.stderr
