import yaml

from tests.cluster.helpers import PDBS, WEB, protected_web
from tests.sandbox.api import PDB
from tests.sandbox.objects import (
    deployment,
    manifest,
    our_pdb,
    pdb,
    peer_pdb,
    selector,
    stateful_set,
)
from tests.sandbox.proxy import WRITES, Reply

APP = {"app": "web"}


def test_run_does_exactly_what_plan_listed(space, proxy, start, settle, cli):
    space.create(
        peer_pdb(space.create(deployment("web"))),
        peer_pdb(space.create(deployment("web-b", 2, APP))),
    )
    space.create(deployment("canary", 2, APP | {"track": "canary"}), stateful_set("canary"))
    space.create(deployment("one", 1), our_pdb("one", "Deployment/one", selector({"app": "one"})))
    space.create(our_pdb("orphan", "Deployment/gone", None), deployment("sick", state="unready"))
    space.start(deployment("db"), pdb("primary", selector({"role": "primary"}), minAvailable=0))
    space.patch("Pod", space.pods("db")[0], {"metadata": {"labels": {"role": "primary"}}})

    plan = cli("plan", "-o", "json").json["workloads"]
    assert not proxy.seen(WRITES, None)
    assert [(entry["name"], entry["reason"], entry["action"], entry["pdb"]) for entry in plan] == [
        ("canary", "Protected", "create", "canary-pdb-controller"),
        ("db", "UserBudget", "none", "primary"),
        ("gone", "Terminating", "delete", "orphan"),
        ("one", "TooFewReplicas", "delete", "one"),
        ("sick", "WaitingForReady", "none", None),
        ("web", "Protected", "update", WEB),
        ("web-b", "SharedBudget", "delete", "web-b-pdb-controller"),
        ("canary", "Protected", "create", "canary-statefulset-pdb-controller"),
    ]
    controller = start()
    controller.wait_for(action="added", count=2)
    settle(controller)
    done = [
        (request.verb, request.name)
        for request in proxy.seen(WRITES, namespace=space.name)
        if request.status < 300
    ]
    planned = [(entry["action"], entry["pdb"]) for entry in plan if entry["action"] != "none"]
    assert sorted(done) == sorted(planned)
    assert cli("plan").stdout.splitlines()[-1] == "7 workloads: nothing to do."


def test_plan_explains_one_workload(space, cli):
    space.annotate("Namespace", space.name, {"pdbctl/max-unavailable": "2"})
    space.start(deployment("web"), pdb("theirs", selector(APP)))
    text = cli("plan", "deploy/web", namespace=None).stdout
    assert f"Deployment/web in {space.name}: UserBudget" in text
    assert "theirs (someone else's): maxUnavailable: 1, selector app=web" in text
    assert "delete pdb/theirs" in text
    assert "maxUnavailable: 2  the namespace's annotation" in text
    assert "no StatefulSet/web" in cli("plan", "sts/web", expect=2).stderr


def test_plans_yaml_can_be_applied_and_pdbctl_then_yields(plane, space, start, cli):
    start()
    ours = protected_web(space)
    text = cli("plan", "-o", "yaml").stdout
    assert yaml.safe_load(text)["metadata"] == {"name": "web-pdb", "namespace": space.name}
    plane.run("kubectl", "apply", "-f-", input=text)
    assert space.wait_for_pdbs("web-pdb")["web-pdb"]["spec"] == ours["spec"]


def test_a_command_that_cannot_do_its_job_exits_2(space, proxy, cli):
    for command in ("plan", "check", "cleanup"):
        assert "no namespace typo" in cli(command, namespace="typo", expect=2).stderr
    assert "no node typo" in cli("check", "--node=typo", expect=2).stderr
    proxy.on("list", PDBS, Reply(403))
    done = cli("check", expect=2)
    assert (done.stdout, "list poddisruptionbudgets.policy" in done.stderr) == ("", True)


def test_cleanup_lists_then_deletes_only_its_own(space, other, proxy, cli):
    space.create(
        *(our_pdb(name, f"Deployment/{name}", None) for name in ("a", "b", "denied", "taken"))
    )
    space.create(pdb("theirs", None), peer_pdb(space.create(deployment("web", 0))))
    other.create(our_pdb("elsewhere", "Deployment/x", None))
    assert "4 PDBs would be deleted" in cli("cleanup").stdout
    assert "dry_run" in cli("cleanup", "--yes", "--dry-run").stdout
    assert not proxy.seen(WRITES)

    def change(name, metadata):
        def patch_first(_request):
            space.patch(PDB, name, {"metadata": metadata})

        proxy.on("delete", PDBS, patch_first, times=1, when=lambda request: request.name == name)

    change("b", {"annotations": {"touched": "yes"}})
    change("taken", {"labels": None})
    proxy.on("delete", PDBS, Reply(403), when=lambda request: request.name == "denied")
    assert "2 PDBs deleted, 1 failed." in cli("cleanup", "--yes", expect=2).stdout
    assert sorted(space.pdbs()) == ["denied", "taken", "theirs", WEB]
    assert list(other.pdbs()) == ["elsewhere"]


def test_cleanup_names_what_is_out_of_scope_and_takes_it_only_with_all(space, other, cli):
    other.create(our_pdb("elsewhere", "Deployment/x", None))
    scope = (f"--exclude-namespaces={other.name}",)
    words = cli("cleanup", "--yes", *scope, namespace=None).stdout.split()
    assert "-A takes these too" in " ".join(words)
    assert list(other.pdbs()) == ["elsewhere"]
    cli("cleanup", "--yes", "-A", *scope, namespace=None)
    assert not other.pdbs()


def test_a_developer_with_one_namespace_gets_an_answer(plane, space, cli):
    space.start(deployment("web", 1), pdb("theirs", selector(APP), minAvailable=1))
    resources = ["pods", "deployments", "statefulsets", PDBS]
    space.create(
        manifest("Role", "dev")
        | {"rules": [{"apiGroups": ["*"], "resources": resources, "verbs": ["list"]}]}
    )
    plane.run(
        "kubectl", "-n", space.name, "create", "rolebinding", "dev", "--role=dev", "--user=dev"
    )
    dev = {
        "kubeconfig": plane.write_kubeconfig(**{"token": plane.token, "as": "dev"}),
        "namespace": None,
    }
    plane.run(
        "kubectl",
        f"--kubeconfig={dev['kubeconfig']}",
        "config",
        "set-context",
        "--current",
        f"--namespace={space.name}",
    )
    checked = cli("check", expect=1, **dev)
    assert f"only namespace {space.name}" in checked.stderr
    explained = " ".join(cli("plan", "deploy/web", **dev).stdout.split())
    assert ", and it would still have no PDB (TooFewReplicas)" in explained
    for wide in (
        ["check", "-A"],
        ["check", "--node=node-1"],
        ["plan", "deploy/web", "-A"],
        ["plan"],
    ):
        assert f"-n {space.name}" in cli(*wide, expect=2, **dev).stderr


def test_one_who_may_list_all_but_the_clusters_pods_gets_no_all_clear(proxy, cli):
    proxy.on("list", "pods", Reply(403, "Forbidden"), when=lambda request: not request.namespace)
    assert "cannot list pods" in cli("check", namespace=None, expect=2).stderr


def test_plan_shows_the_live_pdb_beside_the_wanted_one(space, start, cli):
    controller = start("--max-unavailable=25%")
    protected_web(space)
    controller.stop()
    text = cli("plan", "deploy/web").stdout
    assert f"PDB      {WEB} (pdbctl's): maxUnavailable: 25%" in text
    assert f"Wanted   {WEB} (pdbctl's): maxUnavailable: 1" in text


def test_plan_says_what_it_may_not_read_and_gives_up_only_where_that_leaves_a_doubt(
    space, proxy, cli
):
    lone = deployment("lone", 1)
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    lone["spec"]["template"]["spec"]["volumes"] = [claim]
    space.create(lone)
    for resource in ("pods", "persistentvolumeclaims", "namespaces"):
        proxy.on(("get", "list"), resource, Reply(403, "Forbidden"))
    notes = cli("plan", "--surge").stderr
    for words in ("by templates alone", "claims may not be read", f"{space.name} may not be read"):
        assert words in notes
    space.create(pdb("stray", selector({"role": "primary"})))
    assert "cannot list pods" in cli("plan", expect=2).stderr
