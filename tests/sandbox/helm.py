"""The chart, really installed."""

import json
import math
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

from tests.sandbox import objects
from tests.sandbox.api import path_of
from tests.sandbox.process import pdbctl
from tests.sandbox.space import Space
from tests.sandbox.waiting import until

CHART = Path(__file__).parents[2] / "chart"
_FACTORS = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}


def environment_of(pod_maker):
    """The environment of a Deployment's or Job's container, as the kubelet would set it."""
    (container,) = pod_maker["spec"]["template"]["spec"]["containers"]
    return {variable["name"]: _value_of(variable, container) for variable in container["env"]}


def _value_of(variable, container):
    if "valueFrom" not in variable:
        return variable.get("value", "").replace("$$", "$")
    reference = variable["valueFrom"]["resourceFieldRef"]
    section, resource = reference["resource"].split(".")
    amount = _number_in(container["resources"][section][resource])
    return str(math.ceil(amount / _number_in(reference["divisor"])))


def _number_in(quantity):
    digits, suffix = re.fullmatch(r"(.*\d)(\D*)", str(quantity)).groups()
    return Decimal(digits) * _FACTORS[suffix]


class Release:
    def __init__(self, plane, namespace, name="pdbctl"):
        self.plane = plane
        self.namespace = namespace
        self.name = name

    def install(self, verb="install", chart=CHART, **values):
        arguments = (verb, self.name, chart, "--namespace", self.namespace, "--values=-")
        self.plane.run("helm", *arguments, input=json.dumps(values))
        return self

    def upgrade(self, **values):
        return self.install("upgrade", **values)

    def uninstall(self, *flags):
        where = ("--namespace", self.namespace)
        self.plane.run("helm", "uninstall", self.name, *where, "--ignore-not-found", *flags)

    @contextmanager
    def held_at_hook(self, job_name, helm_command):
        """Runs a Helm command up to its hook, and gives a function that runs the Job's program.

        No kubelet would run it. After the block, the Job succeeds and Helm finishes.
        """
        home = Space.existing(self.plane.api, self.namespace)

        def run_the_job():
            job = home.get("Job", job_name)
            pod_spec = job["spec"]["template"]["spec"]
            token = self.token(pod_spec["serviceAccountName"])
            account = {"KUBECONFIG": str(self.plane.write_kubeconfig(token=token))}
            arguments = pod_spec["containers"][0]["args"]
            return pdbctl(self.plane.folder, *arguments, env=environment_of(job) | account)

        with ThreadPoolExecutor() as pool:
            helm = pool.submit(helm_command)
            # That the pod exists shows that it has passed Pod Security.
            (pod,) = until(lambda: home.pods(job_name))
            try:
                yield run_the_job
            finally:
                home.set_state(pod, "succeeded")
            helm.result()

    def environment(self):
        return environment_of(self.plane.api.get("Deployment", self.namespace, self.name))

    def token(self, account=None):
        path = path_of("ServiceAccount", self.namespace, account or self.name) + "/token"
        return self.plane.api.call("POST", path, {"spec": {}})["status"]["token"]

    def replace_account(self):
        """Voids the tokens issued so far, and returns a new one."""
        self.plane.api.delete("ServiceAccount", self.namespace, self.name)
        self.plane.api.create(objects.manifest("ServiceAccount", self.name), self.namespace)
        return self.token()
