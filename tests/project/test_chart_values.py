"""What the chart renders. tests/cluster installs it."""

import tomllib

import pytest

from pdbctl import __version__
from pdbctl.settings.loading import (
    PUBLISHED,
    load,
    published_lease,
    unknown_variables,
    with_published,
)
from pdbctl.settings.model import Settings
from tests.sandbox.helm import environment_of


def test_every_setting_reaches_the_pod(render, monkeypatch):
    values = {name: field.default for name, field in Settings.model_fields.items()}
    values |= {
        "namespaces": ["a", "b-*"],
        "max_unavailable": 2_000_000,
        "non_ready_ttl": 0,
        "pdb_name_suffix": "",
        "lease_namespace": "x",
        "rules": [{"name": "a", "names": ["w*"], "min_replicas": 2_000_000, "surge": True}],
    }
    expected = load(values)
    environment = environment_of(render(replicas=1, settings=values)["Deployment"])
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert (len(environment), unknown_variables()) == (len(values), {})
    assert load({}) == expected


def test_the_published_settings_are_the_pods_policy_and_no_more(render, environment):
    values = {name: field.default for name, field in Settings.model_fields.items()}
    rule = {"name": 'it\'s "<large>"', "min_replicas": 8, "kinds": ["Rollout"], "non_ready_ttl": 0}
    values |= {"max_unavailable": 2, "namespaces": "a,b*", "rules": [rule, rule | {"name": "b"}]}
    values["drain_history"] = "nights"
    rendered = render(replicas=1, settings=values, surge={"enabled": True})
    text = rendered["ConfigMap"]["data"]["config.toml"]
    assert tomllib.loads(text).keys() == {*PUBLISHED, "webhook_address"}
    adopted = with_published(load({}), text, "it")
    environment(**environment_of(rendered["Deployment"]))
    assert adopted.config(now=0) == load({}).config(now=0)
    assert "ConfigMap" not in render(publishSettings=False)
    assert 'drain_history = "pdbctl-drains"' in render()["ConfigMap"]["data"]["config.toml"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, "536870912"),
        ({"resources": {"limits": {"memory": "1.5G"}}}, "1500000000"),
        ({"resources": {"limits": {"memory": None}}}, None),
        ({"resources": None}, None),
        ({"settings": {"memory_limit": 0}}, "0"),
        ({"settings": {"memory_limit": 3_000_000_000}}, "3000000000"),
    ],
)
def test_the_memory_limit_is_the_containers_unless_it_is_set(render, values, expected):
    rendered = render(**values, cleanupOnUninstall=True)
    assert environment_of(rendered["Deployment"]).get("PDBCTL_MEMORY_LIMIT") == expected
    assert "resourceFieldRef" not in str(rendered["Job"])


def test_surge_alone_may_fill_the_cache_of_pods(render):
    values = {"surge": {"enabled": True}, "settings": {"watch_drains": False}}
    role = render(**values, cleanupHook=False)["ClusterRole"]
    on_pods = [rule for rule in role["rules"] if "pods" in rule["resources"]]
    assert {"list", "watch"} <= {verb for rule in on_pods for verb in rule["verbs"]}


def test_only_surge_has_a_right_to_karpenters_kinds_and_it_is_to_get_a_node_claim(render):
    def karpenters_rules(**values):
        role = render(**values, cleanupHook=False)["ClusterRole"]
        return [rule for rule in role["rules"] if "karpenter.sh" in rule["apiGroups"]]

    assert karpenters_rules() == []
    assert karpenters_rules(surge={"enabled": True}) == [
        {"apiGroups": ["karpenter.sh"], "resources": ["nodeclaims"], "verbs": ["get"]}
    ]


def test_a_namespaced_release_has_no_cluster_scoped_object(render):
    settings = {"namespaced": True, "namespaces": "a, b"}
    rendered = render(settings=settings, cleanupOnUninstall=True, settingsReaders=["devs"])
    assert [kind for kind, body in rendered.items() if "namespace" not in body["metadata"]] == []


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"replica": 2}, "replica"),
        ({"settings": {"max_unavailble": 1}}, "max_unavailble"),
        ({"settings": {"max_unavailable": 0}}, "max_unavailable"),
        ({"settings": {"leader_election": False}}, "leader_election"),
        ({"settings": {"rules": [{"surge": True}]}}, "name"),
        ({"settings": {"rules": [{"name": "a", "surge": True, "selecter": "a"}]}}, "selecter"),
        ({"settings": {"rules": [{"name": "a", "surge": True, "duration": "1h"}]}}, "schedule"),
        ({"settings": {"rules": [{"name": "a", "max_unavailable": "0%"}]}}, "max_unavailable"),
        ({"settings": {"rules": [{"name": "a", "surge": True}] * 2}}, "two rules"),
        ({"settings": {"namespaced": True}}, "no globs"),
        ({"settings": {"namespaced": True, "namespaces": ["a", "b*"]}}, "no globs"),
        (
            {"settings": {"namespaced": True, "namespaces": ["a"]}, "surge": {"enabled": True}},
            "cluster-scoped webhook",
        ),
        (
            {"settings": {"http_address": ""}, "metrics": {"service": {"enabled": True}}},
            "http_address",
        ),
    ],
)
def test_bad_values_are_refused(render, values, complaint):
    with pytest.raises(ValueError, match=complaint):
        render(**values)


def test_the_usual_knobs(render):
    placement = {
        "imagePullSecrets": [{"name": "pull"}],
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
        "nodeSelector": {"pool": "ops"},
        "priorityClassName": "high",
    }
    extras = {
        "podLabels": {"a": "b"},
        "podAnnotations": {"c": "d"},
        "extraEnv": [{"name": "E", "value": "f"}],
    }
    rendered = render(**placement, **extras, replicas=0, settings={"http_address": ":9000"})
    deployment = rendered["Deployment"]
    template = deployment["spec"]["template"]
    (container,) = template["spec"]["containers"]
    assert placement.items() <= template["spec"].items()
    assert (template["metadata"]["labels"]["a"], template["metadata"]["annotations"]) == (
        "b",
        {"c": "d"},
    )
    assert (environment_of(deployment)["E"], deployment["spec"]["replicas"]) == ("f", 0)
    assert (container["image"], container["ports"][0]["containerPort"]) == (
        f"pdbctl:{__version__}",
        9000,
    )
    assert container["securityContext"]["readOnlyRootFilesystem"]


def test_the_service_monitor_finds_the_service(render):
    rendered = render(metrics={"serviceMonitor": {"enabled": True}})
    labels = rendered["Service"]["metadata"]["labels"]
    assert rendered["ServiceMonitor"]["spec"]["selector"]["matchLabels"].items() <= labels.items()


def test_a_numeric_tag_and_no_fixed_user(render):
    rendered = render(image={"tag": 20261225}, settings={"non_ready_ttl": "1w"})
    pod = rendered["Deployment"]["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == "pdbctl:20261225"
    assert not pod["securityContext"].keys() & {"runAsUser", "runAsGroup"}


def test_surge_adds_its_objects_and_only_then(render):
    added = render(surge={"enabled": True}).keys() - render().keys()
    fence = {"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}
    assert added == {"Secret", "Service", "ValidatingWebhookConfiguration", "Job", *fence}
    rendered = render(surge={"enabled": True})
    pod = rendered["Deployment"]["spec"]["template"]["spec"]
    assert pod["volumes"][0]["secret"]["secretName"] == rendered["Secret"]["metadata"]["name"]
    (mount,) = pod["containers"][0]["volumeMounts"]
    assert mount["mountPath"] == environment_of(rendered["Deployment"])["PDBCTL_WEBHOOK_CERT_DIR"]
    (webhook,) = rendered["ValidatingWebhookConfiguration"]["webhooks"]
    assert (webhook["failurePolicy"], webhook["timeoutSeconds"]) == ("Ignore", 5)
    assert "secrets" not in str(rendered["ClusterRole"])


def test_the_hook_can_be_left_out_and_takes_no_sidecar(render):
    values = {"surge": {"enabled": True}, "cleanupOnUninstall": True}
    assert "helm.sh/hook" not in str(render(**values, cleanupHook=False))
    rendered = render(**values, podLabels={"sidecar.istio.io/inject": "true", "team": "ops"})
    labels = rendered["Job"]["spec"]["template"]["metadata"]["labels"]
    assert labels == {"sidecar.istio.io/inject": "false", "team": "ops"}


def test_the_lease_is_found_from_the_published_settings(render):
    for settings in ({}, {"lease_name": "other", "lease_namespace": "leases"}):
        rendered = render(fullnameOverride="guard", settings=settings)
        variables = environment_of(rendered["Deployment"])
        found = published_lease(rendered["ConfigMap"]["data"]["config.toml"], "ops", "guard")
        assert found == (variables["PDBCTL_LEASE_NAMESPACE"], variables["PDBCTL_LEASE_NAME"])


def test_the_webhooks_configuration_takes_the_users_annotations(render):
    rendered = render(surge={"enabled": True, "annotations": {"team": "ops"}})
    assert rendered["ValidatingWebhookConfiguration"]["metadata"]["annotations"]["team"] == "ops"


def test_the_certificate_can_come_from_elsewhere(render):
    issued = render(surge={"enabled": True, "certManager": {"enabled": True}})
    configuration = issued["ValidatingWebhookConfiguration"]
    certificate = issued["Certificate"]
    assert certificate["spec"]["issuerRef"]["name"] == issued["Issuer"]["metadata"]["name"]
    assert certificate["spec"]["dnsNames"] == ["pdbctl-webhook.ops.svc"]
    assert configuration["metadata"]["annotations"] == {
        "cert-manager.io/inject-ca-from": "ops/pdbctl-webhook",
        "admissions.enforcer/disabled": "true",
    }
    existing = render(surge={"enabled": True, "existingSecret": "mine", "caBundle": "PEM"})
    assert (
        existing["ValidatingWebhookConfiguration"]["webhooks"][0]["clientConfig"]["caBundle"]
        == "UEVN"
    )
    assert "Secret" not in issued | existing
    with pytest.raises(ValueError, match="caBundle"):
        render(surge={"enabled": True, "existingSecret": "mine"})


def test_the_network_policy_must_name_the_callers(render):
    peers = [{"ipBlock": {"cidr": "192.0.2.0/24"}}]
    policy = render(surge={"enabled": True, "networkPolicy": {"enabled": True, "from": peers}})
    assert policy["NetworkPolicy"]["spec"]["ingress"][0] == {
        "ports": [{"port": "webhook"}],
        "from": peers,
    }
    with pytest.raises(ValueError, match="from must name"):
        render(surge={"enabled": True, "networkPolicy": {"enabled": True}})


def test_a_port_left_behind_does_not_start_the_webhook_once_surge_is_off(render):
    deployment = render(settings={"webhook_address": ":9443"})["Deployment"]
    assert environment_of(deployment)["PDBCTL_WEBHOOK_ADDRESS"] == ""


def test_on_the_hosts_network_the_webhook_leaves_the_kubelets_port_alone(render):
    deployment = render(hostNetwork=True, surge={"enabled": True})["Deployment"]
    pod = deployment["spec"]["template"]["spec"]
    assert (pod["hostNetwork"], pod["dnsPolicy"]) == (True, "ClusterFirstWithHostNet")
    assert environment_of(deployment)["PDBCTL_WEBHOOK_ADDRESS"] == ":10260"
    assert deployment["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == 0
