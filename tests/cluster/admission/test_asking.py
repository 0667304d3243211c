"""How admission is asked: what is sent, what counts as no answer, and what can be waived."""

import re

import pytest

from tests.cluster.admission.helpers import (
    PRIVILEGED,
    enforce_baseline,
    not_replaced,
    start_on_the_first_node,
    wait_for_a_refusal,
)
from tests.sandbox.control_plane import free_port
from tests.sandbox.objects import job, manifest
from tests.sandbox.process import pdbctl
from tests.sandbox.proxy import WRITES, Reply
from tests.sandbox.waiting import until
from tests.sandbox.webhook import answering, registered

ANY_WRITE = (*WRITES, "patch")
NEW_PODS = {"apiGroups": [""], "resources": ["pods"]}


@pytest.fixture
def refused(space, pool):
    """A Deployment whose running pods Pod Security would not admit again."""
    web = pool.app("web", 2, start_up=0, pod=PRIVILEGED)
    start_on_the_first_node(pool, web)
    enforce_baseline(space)
    wait_for_a_refusal(space, web, "violates PodSecurity")


def about_admission(done):
    return [note for note in done.json["notes"] if "admission" in note]


def versions_in(space):
    kinds = ("Pod", "ReplicaSet", "Deployment", "PodDisruptionBudget", "ResourceQuota", "Event")
    return {
        (kind, found["metadata"]["name"]): found["metadata"]["resourceVersion"]
        for kind in kinds
        for found in space.list(kind)
    }


def test_each_workload_that_moves_gets_one_dry_run_and_nothing_changes(
    space, pool, proxy, rehearse, check_node
):
    placed = pool.app()["spec"]["template"]["spec"]
    batch = job("batch", {"app": "batch"})
    batch["spec"]["template"]["spec"] |= placed | {"nodeName": pool.node}
    space.start(batch, pool.app("stays", start_up=0, pod={"nodeName": pool.nodes[1]}))
    start_on_the_first_node(pool, pool.app("web", 3, start_up=0), pool.app("api", start_up=0))
    space.create(manifest("ResourceQuota", "roomy", {"hard": {"pods": "20"}}))
    until(lambda: space.get("ResourceQuota", "roomy")["status"].get("used") == {"pods": "6"})
    before = versions_in(space)

    for command in (rehearse, check_node):
        proxy.requests.clear()
        assert not about_admission(command(expect=None))
        writes = proxy.seen(ANY_WRITE, resource=None)
        assert sorted(write.body["metadata"]["labels"]["app"] for write in writes) == ["api", "web"]
        assert {(write.query["dryRun"], write.status) for write in writes} == {("All", 201)}
    assert versions_in(space) == before
    assert space.get("ResourceQuota", "roomy")["status"]["used"] == {"pods": "6"}


@pytest.mark.usefixtures("refused")
def test_it_does_not_ask_when_told_not_to_or_from_a_dump(
    plane, space, proxy, rehearse, check_node, tmp_path
):
    dump = tmp_path / "dump.json"
    dump.write_text(pdbctl(plane.folder, "dump", f"--kubeconfig={plane.kubeconfig}").stdout)
    (note,) = about_admission(rehearse("-f", dump))
    assert note.endswith(f"a dump cannot be asked; Pod Security is enforced in {space.name}")
    for command in (rehearse, check_node):
        (note,) = about_admission(command("--no-ask-admission"))
        assert note.endswith(f"is given; Pod Security is enforced in {space.name}")
    assert not proxy.seen(ANY_WRITE, resource=None)


@pytest.mark.usefixtures("refused")
def test_the_printed_role_only_reads_and_its_user_gets_one_note(
    plane, space, pool, cli, rehearse, check_node
):
    space.create(manifest("ServiceAccount", "reader"))
    token = pool.kubectl("create", "token", "reader").stdout.strip()
    kubeconfig = plane.write_kubeconfig(token=token)
    told = cli("rehearse", namespace=None, kubeconfig=kubeconfig, expect=2).stderr
    verbs, resources = re.search(r"create clusterrole \S+ (\S+) (\S+)", told).groups()
    assert verbs == "--verb=get,list"
    assert "resourcequotas" in resources
    assert "csinodes" in resources

    role = (space.name, f"--clusterrole={space.name}", f"--serviceaccount={space.name}:reader")
    pool.kubectl("create", "clusterrole", space.name, verbs, resources)
    pool.kubectl("create", "clusterrolebinding", *role)
    may_list_nodes = ("--kubeconfig", kubeconfig, "get", "nodes")
    until(lambda: plane.run("kubectl", *may_list_nodes, check=False).returncode == 0)
    for command in (rehearse, check_node):
        done = command(kubeconfig=kubeconfig)
        (note,) = about_admission(done)
        assert "you may not create pods" in note
        assert note.endswith(f"Pod Security is enforced in {space.name}")
        assert "NotReplaced" not in done.stdout

    # That one right is enough, though the pod that is sent names an owner.
    pool.kubectl("create", "role", "asker", "--verb=create", "--resource=pods")
    pool.kubectl("create", "rolebinding", "asker", "--role=asker", role[-1])
    until(lambda: "web" in not_replaced(check_node(kubeconfig=kubeconfig).json["findings"]))
    pool.kubectl("delete", "clusterrolebinding,clusterrole", space.name)


def test_a_policy_that_borrows_the_words_of_a_quota_may_refuse(plane, space, pool, rehearse):
    web = pool.app("web", 2, start_up=0)
    start_on_the_first_node(pool, web)
    denial = {"allowed": False, "status": {"code": 403, "message": "exceeded quota of the tenant"}}
    with answering(plane, lambda _: denial) as port:
        url = f"https://127.0.0.1:{port}"
        with registered(plane, "Validating", url, NEW_PODS, space.name, sideEffects="None"):
            wait_for_a_refusal(space, web, "of the tenant")
            report = rehearse(expect=1).json
    assert report["verdict"] == "may_stick"
    assert "exceeded quota of the tenant" in not_replaced(report["stuck"])["web"]["message"]


def test_a_failure_is_no_answer(plane, space, pool, proxy, rehearse, check_node):
    web = pool.app("web", 2, start_up=0)
    start_on_the_first_node(pool, web)
    nobody_listens = f"https://127.0.0.1:{free_port()}"
    with registered(plane, "Validating", nobody_listens, NEW_PODS, space.name, sideEffects="None"):
        assert wait_for_a_refusal(space, web, "failed calling webhook") == 500
        for command in (rehearse, check_node):
            done = command()
            (note,) = about_admission(done)
            assert f"no answer about a new pod of {space.name}/Deployment/web" in note
            assert "failed calling webhook" in note
            assert "NotReplaced" not in done.stdout
    proxy.on("create", "pods", Reply(429))
    (note,) = about_admission(rehearse())
    assert "Too many requests" in note


@pytest.mark.usefixtures("refused")
def test_a_refusal_of_the_owner_reference_is_no_answer(proxy, rehearse):
    """The API server here asks no right for the reference, so another one's words are put in."""
    words = b"cannot set an ownerRef on a resource you can't delete"
    proxy.rewrite = lambda _, data: data.replace(b"violates PodSecurity", words)
    done = rehearse()
    (note,) = about_admission(done)
    assert words.decode() in note
    assert "NotReplaced" not in done.stdout


@pytest.mark.usefixtures("refused")
def test_a_refusal_can_be_waived_and_is_then_counted(space, rehearse, check_node):
    def outcome(*flags):
        report = rehearse(*flags, expect=None).json
        checked = check_node(*flags).json
        return report["verdict"], report["waived"], set(not_replaced(checked["findings"]))

    assert outcome() == ("sticks", 0, {"web"})
    assert outcome("--ignore=NotReplaced") == ("finishes", 1, set())
    space.annotate("Deployment", "web", {"pdbctl/ignore": "NotReplaced"})
    space.wait_until_quiet()
    assert outcome() == ("finishes", 1, set())
