"""Nodes that take only one namespace's pods, so that draining them disturbs nobody else."""

import contextlib
import subprocess

from tests.sandbox import binaries
from tests.sandbox.api import path_of
from tests.sandbox.control_plane import clean_environment
from tests.sandbox.kubelet import START_UP
from tests.sandbox.objects import deployment


class Pool:
    def __init__(self, plane, space, size, **options):
        self.plane = plane
        self.space = space
        self.api = plane.api
        self.nodes = []
        self._taint = {"key": "pool", "value": space.name, "effect": "NoSchedule"}
        for _ in range(size):
            self.grow(**options)
        self.node = self.nodes[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            self.api.delete("Node", None, node)

    def grow(self, **options):
        name = f"{self.space.name}-{len(self.nodes)}"
        self.nodes.append(name)
        self.plane.kubelet.add_node(name, {"pool": self.space.name}, [self._taint], **options)
        return name

    def app(self, name="web", replicas=1, start_up=1, pod=None, metadata=None, **spec):
        """A Deployment for these nodes, whose pods take time to start."""
        body = deployment(name, replicas, **(metadata or {}))
        template = body["spec"]["template"]
        template["metadata"]["annotations"][START_UP] = str(start_up)
        placed = {"nodeSelector": {"pool": self.space.name}, "tolerations": [self._taint]}
        template["spec"] |= placed | (pod or {})
        body["spec"] |= spec
        return body

    def kubectl(self, *arguments, **options):
        return self.plane.run("kubectl", "-n", self.space.name, *arguments, timeout=90, **options)

    def cordon(self, *nodes):
        """Makes the change that `kubectl cordon` does, without the cost of starting it."""
        for node in nodes:
            cordoned = {"spec": {"unschedulable": True}}
            self.api.call("PATCH", path_of("Node", None, node), cordoned, fieldManager="kubectl")

    def uncordon(self, *nodes):
        for node in nodes:
            self.api.patch("Node", None, node, {"spec": {"unschedulable": None}})

    def start_on(self, node, *manifests):
        with self.placing_on(node):
            self.space.start(*manifests)

    @contextlib.contextmanager
    def placing_on(self, node):
        """The pods that start in the block end up on that node, as the others are cordoned."""
        others = [name for name in self.nodes if name != node]
        earlier = self._pods_on(others)
        self.cordon(*others)
        yield
        # The scheduler may hear of a new pod before it hears of a cordon.
        while strays := self._pods_on(others) - earlier:
            for name in strays:
                self.space.delete("Pod", name)
            self.space.wait_until_quiet()
        self.uncordon(*others)

    def _pods_on(self, nodes):
        pods = self.space.list("Pod")
        return {pod["metadata"]["name"] for pod in pods if pod["spec"].get("nodeName") in nodes}

    def drain(self, node, *flags):
        done = self.kubectl("drain", node, *flags)
        return done.stdout + done.stderr

    @contextlib.contextmanager
    def draining(self, node=None, *more):
        """Runs `kubectl drain` in the background, by default on the first node."""
        flags = ["--kubeconfig", self.plane.kubeconfig, "drain", node or self.node, *more]
        command = [binaries.folder() / "kubectl", *flags]
        quiet = subprocess.DEVNULL
        variables = clean_environment(self.plane.folder)
        with subprocess.Popen(command, env=variables, stdout=quiet, stderr=quiet) as process:
            try:
                yield process
            finally:
                process.kill()
