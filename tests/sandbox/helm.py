"""The chart, really installed."""

import json
from pathlib import Path

from tests.sandbox import objects

CHART = Path(__file__).parents[2] / "chart"


def environment_of(pod_maker):
    """As the kubelet would set it."""
    (container,) = pod_maker["spec"]["template"]["spec"]["containers"]
    return {each["name"]: each.get("value", "").replace("$$", "$") for each in container["env"]}


class Release:
    def __init__(self, plane, namespace, name="pdbctl"):
        self.plane, self.namespace, self.name = plane, namespace, name

    def install(self, verb="install", chart=CHART, **values):
        arguments = (verb, self.name, chart, "--namespace", self.namespace, "--values=-")
        self.plane.run("helm", *arguments, input=json.dumps(values))
        return self

    def upgrade(self, **values):
        return self.install("upgrade", **values)

    def uninstall(self, *flags):
        where = ("--namespace", self.namespace)
        self.plane.run("helm", "uninstall", self.name, *where, "--ignore-not-found", *flags)

    def environment(self):
        return environment_of(self.plane.api.get("Deployment", self.namespace, self.name))

    def token(self, account=None):
        arguments = ("create", "token", account or self.name, "--namespace", self.namespace)
        return self.plane.run("kubectl", *arguments).stdout.strip()

    def replace_account(self):
        """Voids the tokens issued so far, and returns a new one."""
        self.plane.api.delete("ServiceAccount", self.namespace, self.name)
        self.plane.api.create(objects.manifest("ServiceAccount", self.name), self.namespace)
        return self.token()
