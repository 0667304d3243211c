"""A small synchronous client that shares no code with pdbctl, so that it can judge it."""

import json
import ssl
from urllib.parse import urlencode

import urllib3

GROUPS = {
    "apps/v1": "Deployment StatefulSet DaemonSet ReplicaSet",
    "v1": "Pod Namespace Node Event ServiceAccount Service ResourceQuota ReplicationController "
    "PersistentVolume PersistentVolumeClaim Secret ConfigMap LimitRange",
    "policy/v1": "PodDisruptionBudget",
    "admissionregistration.k8s.io/v1": (
        "MutatingWebhookConfiguration ValidatingWebhookConfiguration "
        "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"
    ),
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "batch/v1": "Job",
    "discovery.k8s.io/v1": "EndpointSlice",
    "coordination.k8s.io/v1": "Lease",
    "scheduling.k8s.io/v1": "PriorityClass",
    "node.k8s.io/v1": "RuntimeClass",
    "storage.k8s.io/v1": "CSINode",
    "argoproj.io/v1alpha1": "Rollout",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
}
API_VERSIONS = {kind: version for version, kinds in GROUPS.items() for kind in kinds.split()}
PDB = "PodDisruptionBudget"


class ApiError(Exception):
    def __init__(self, status, text):
        super().__init__(f"HTTP {status}: {text}")
        self.status = status


def _plural(word):
    if word.endswith("y"):
        return word.removesuffix("y") + "ies"
    return word + ("es" if word.endswith("s") else "s")


def path_of(kind, namespace=None, name=None):
    version = API_VERSIONS[kind]
    parts = ["apis" if "/" in version else "api", version]
    if namespace:
        parts += ["namespaces", namespace]
    parts.append(_plural(kind.lower()))
    if name:
        parts.append(name)
    return "/" + "/".join(parts)


class Api:
    def __init__(self, url, ca_file, token):
        self.url = url
        self._token = token
        # Each watch is a new connection, which would otherwise load the authority again.
        context = ssl.create_default_context(cafile=ca_file)
        self.pool = urllib3.PoolManager(ssl_context=context, maxsize=32, retries=False)

    def open(self, method, path, body=None, stream=False, **query):
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        return self.pool.request(
            method,
            self.url + path + (f"?{urlencode(query)}" if query else ""),
            body=None if body is None else json.dumps(body),
            headers={"Authorization": f"Bearer {self._token}", "Content-Type": content_type},
            preload_content=not stream,
            timeout=None if stream else 60,
        )

    def call(self, method, path, body=None, tolerate=(), **query):
        response = self.open(method, path, body, **query)
        if response.status in tolerate:
            return None
        if response.status >= 300:
            raise ApiError(response.status, response.data.decode())
        return response.json()

    def create(self, manifest, namespace=None):
        body = {"apiVersion": API_VERSIONS[manifest["kind"]], **manifest}
        return self.call("POST", path_of(manifest["kind"], namespace), body)

    def get(self, kind, namespace, name):
        return self.call("GET", path_of(kind, namespace, name), tolerate=[404])

    def list(self, kind, namespace=None, **query):
        return self.call("GET", path_of(kind, namespace), **query)["items"]

    def patch(self, kind, namespace, name, body, part="", tolerate=()):
        return self.call("PATCH", path_of(kind, namespace, name) + part, body, tolerate)

    def delete(self, kind, namespace, name, **options):
        return self.call("DELETE", path_of(kind, namespace, name), options, tolerate=[404, 409])

    def watch(self, kind, version, namespace=None, seconds=30, **query):
        query |= {"watch": "true", "resourceVersion": version, "timeoutSeconds": seconds}
        response = self.open("GET", path_of(kind, namespace), stream=True, **query)
        try:
            if response.status != 200:
                raise ApiError(response.status, response.data.decode())
            yield from map(json.loads, lines_of(response))
        finally:
            response.close()

    def evict(self, namespace, pod):
        """The status of a dry-run eviction: 201 if it would go."""
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = path_of("Pod", namespace, pod) + "/eviction"
        return self.open("POST", path, body, dryRun="All").status

    def really_evict(self, namespace, pod, version="policy/v1", **options):
        body = {"apiVersion": version, "kind": "Eviction", "metadata": {"name": pod}}
        path = path_of("Pod", namespace, pod) + "/eviction"
        return self.open("POST", path, body | {"deleteOptions": options})


def lines_of(response):
    rest = b""
    for chunk in response.stream(None):
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
