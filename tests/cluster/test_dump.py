"""`pdbctl dump`, and the rights that the commands ask for."""

import base64
import json
import shlex

from tests.sandbox.objects import job, manifest, pdb, selector
from tests.sandbox.pool import Pool
from tests.sandbox.process import pdbctl
from tests.sandbox.waiting import until

SECRET = "hunter2"
CERTIFICATE = base64.b64encode(b"a certificate").decode()


def with_secrets(body):
    body["metadata"].setdefault("annotations", {})["a.example/token"] = SECRET
    template = body["spec"]["template"]
    template["metadata"]["annotations"]["a.example/token"] = SECRET
    template["spec"]["containers"][0] |= {
        "command": [SECRET],
        "args": [SECRET],
        "env": [{"name": "PASSWORD", "value": SECRET}],
        "livenessProbe": {"exec": {"command": [SECRET]}},
        "resources": {"requests": {"cpu": "1"}},
    }
    template["spec"]["volumes"] = [{"name": "scratch", "emptyDir": {}}]
    return body


def webhook_without_endpoints(space):
    service = {"namespace": space.name, "name": "gone", "path": f"/{SECRET}"}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    webhook = {
        "name": "evictions.a.example",
        "clientConfig": {"service": service, "caBundle": CERTIFICATE},
        "rules": [rule | {"resources": ["pods/eviction"]}],
        "namespaceSelector": selector({"kubernetes.io/metadata.name": space.name}),
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    return manifest("ValidatingWebhookConfiguration", space.name) | {"webhooks": [webhook]}


def about(space, report):
    """Other tests' namespaces come and go between two runs."""
    own = {}
    for key, value in report.items():
        is_a_list_of_records = isinstance(value, list) and key != "nodes"
        if is_a_list_of_records:
            own[key] = [record for record in value if space.name in str(record)]
        else:
            own[key] = value
    return own


def test_a_dump_has_no_secret_and_gives_the_clusters_own_results(
    plane, space, cli, tmp_path, request
):
    pool = Pool(plane, space, size=2, cpu="4")
    request.addfinalizer(pool.__exit__)
    settings = manifest("ConfigMap", "settings")
    text = f'surge = true\nwebhook_address = ":443"\napiserver = "https://me:{SECRET}@host"'
    settings["data"] = {"config.toml": text, "other": SECRET}
    once = job("once", {"app": "once"})
    once["spec"]["template"]["spec"] |= pool.app()["spec"]["template"]["spec"]
    apps = [pool.app("web", 4), pool.app("cart"), pool.app("sick", 2), once]
    never_ready = job("", {"app": "sick"}, "unready")["spec"]["template"]
    apps[2]["spec"]["template"]["metadata"] = never_ready["metadata"]
    budgets = [
        pdb("web", selector({"app": "web"}), minAvailable=4),
        pdb("sick", selector({"app": "sick"}), {"annotations": {"meta.helm.sh/release-name": "a"}}),
    ]
    items = [settings, *map(with_secrets, apps), *budgets]
    pool.kubectl("apply", "-f-", input="".join(map(json.dumps, items)))
    until(lambda: space.pdbs()["web"]["status"]["currentHealthy"] == 4)
    space.wait_until_quiet()
    webhook = webhook_without_endpoints(space)
    plane.api.create(webhook)
    request.addfinalizer(lambda: plane.api.delete(webhook["kind"], None, space.name))

    published = f"--settings-from={space.name}/settings"
    done = pdbctl(plane.folder, "dump", published, f"--kubeconfig={plane.kubeconfig}")
    assert done.returncode == 0, done.stderr
    dumped = done.stdout
    assert SECRET not in dumped
    assert CERTIFICATE not in dumped
    path = tmp_path / "dump.json"
    path.write_text(dumped)
    (node,) = (pod["spec"]["nodeName"] for pod in space.list("Pod", labelSelector="app=cart"))
    said = ""
    for command in (["check"], ["check", f"--node={node}"], ["rehearse", f"-lpool={space.name}"]):
        command += ["-o", "json"]
        scope = {"namespace": None} if command[0] == "rehearse" else {}
        live = cli(*command, published, expect=1, **scope).json
        from_the_dump = cli(*command, "-f", path, expect=1, kubeconfig="/none", **scope).json
        assert about(space, from_the_dump) == about(space, live)
        said += json.dumps(live)
    for words in (
        "NeverAllowsEviction",
        "NoHeadroom",
        "WebhookDown",
        "Helm release a",
        "settings_from",
    ):
        assert words in said


def test_the_printed_role_gives_each_command_all_that_it_lacked(plane, space, request):
    pool = Pool(plane, space, size=1)
    request.addfinalizer(pool.__exit__)
    space.start(pool.app(), pdb("web", selector({"app": "web"})))
    pool.cordon(pool.node)
    space.create(manifest("ServiceAccount", "newcomer"))
    token = pool.kubectl("create", "token", "newcomer").stdout.strip()
    own = {"KUBECONFIG": str(plane.write_kubeconfig(token=token))}
    user = f"system:serviceaccount:{space.name}:newcomer"

    def may_list_pods():
        asked = plane.run("kubectl", "auth", "can-i", "list", "pods", f"--as={user}", check=False)
        return asked.returncode == 0

    for command in (
        "plan",
        "check -A",
        f"rehearse --node={pool.node}",
        "drains",
        "dump",
        "cleanup",
    ):
        refused = pdbctl(plane.folder, *command.split(), env=own)
        assert (refused.returncode, refused.stdout) == (2, "")
        assert "list deployments.apps, " in refused.stderr
        assert "list poddisruptionbudgets.policy, list pods" in refused.stderr
        assert ("nodes" in refused.stderr) == (command not in ("plan", "check -A", "cleanup"))
        role, binding = map(shlex.split, refused.stderr.replace("USER", user).split("\n")[-3:-1])
        assert "--verb=get,list" in role
        try:
            plane.run(*role)
            plane.run(*binding)
            until(may_list_pods)
            granted = pdbctl(plane.folder, *command.split(), env=own)
        finally:
            for kind, name in (role[2:4], binding[2:4]):
                plane.run("kubectl", "delete", kind, name, check=False)
        assert granted.stdout, granted.stderr
        assert "lacks" not in granted.stderr
        assert "may not be listed" not in granted.stderr
        until(lambda: not may_list_pods())


def test_only_the_rights_that_are_lacking_are_asked_for(plane, space):
    space.create(manifest("ServiceAccount", "viewer"))
    kubectl = ("kubectl", "-n", space.name, "create")
    plane.run(*kubectl, "role", "some", "--verb=get,list", "--resource=deployments,pdb,ns,pvc")
    plane.run(
        *kubectl, "rolebinding", "some", "--role=some", f"--serviceaccount={space.name}:viewer"
    )
    token = plane.run(*kubectl, "token", "viewer").stdout.strip()
    own = {"KUBECONFIG": str(plane.write_kubeconfig(token=token))}
    flags = ("-n", space.name, f"--settings-from={space.name}/settings")
    refused = pdbctl(plane.folder, "plan", *flags, env=own).stderr
    assert "--verb=get --resource=configmaps --resource-name=settings\n" in refused
    assert "--verb=get,list --resource=pods,services,statefulsets.apps\n" in refused
