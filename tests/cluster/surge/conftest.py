"""Each test has three nodes of its own, and a lone replica `web` that takes time to start."""

import json

import pytest

from tests.sandbox.control_plane import free_port
from tests.sandbox.darkness import Darkness
from tests.sandbox.kubelet import START_UP, STATE
from tests.sandbox.objects import deployment
from tests.sandbox.waiting import until
from tests.sandbox.webhook import evictions_go_to, surge_flags, wait_until_called

RESTARTED_AT = "pdbctl/restarted-at"


class Shop:
    def __init__(self, plane, space, start):
        self.plane, self.space, self.api, self._start = plane, space, plane.api, start
        self.port, self.nodes = free_port(), [f"{space.name}-{letter}" for letter in "abc"]
        self.taint = {"key": "pool", "value": space.name, "effect": "NoSchedule"}
        for node in self.nodes:
            plane.kubelet.add_node(node, {"pool": space.name}, [self.taint])

    def run(self, *flags, **options):
        self.controller = self._start(*surge_flags(self.plane, self.port), *flags, **options)
        wait_until_called(self.api, self.space.name, self.controller)
        return self.controller

    def app(self, name="web", replicas=1, start_up=1, pod=None, metadata=None, **spec):
        body = deployment(name, replicas, **metadata or {})
        template = body["spec"]["template"]
        template["metadata"]["annotations"][START_UP] = str(start_up)
        placed = {"nodeSelector": {"pool": self.space.name}, "tolerations": [self.taint]}
        template["spec"] |= placed | (pod or {})
        body["spec"] |= spec
        return body

    def open(self, *flags, others=(), **options):
        self.space.start(self.app(**options), *others)
        return self.watch(*flags)

    def watch(self, *flags):
        """Starts the controller and the watcher. Returns web's pod."""
        until(lambda: self.web()["status"].get("availableReplicas"))
        self.run(*flags)
        self.darkness = Darkness(self.api, self.space.name)
        return self.space.pods("web")[0]

    def went_dark(self):
        return [name for _, name in self.darkness.seconds()]

    def web(self):
        return self.space.get("Deployment", "web")

    def record(self):
        return json.loads(self.web()["metadata"]["annotations"].get("pdbctl/surge-state", "null"))

    def restarted_at(self):
        return self.web()["spec"]["template"]["metadata"]["annotations"].get(RESTARTED_AT)

    def revision(self):
        return int(self.web()["metadata"]["annotations"]["deployment.kubernetes.io/revision"])

    def node_of(self, pod):
        return self.space.get("Pod", pod)["spec"]["nodeName"]

    def kubectl(self, *arguments, **options):
        return self.plane.run("kubectl", "-n", self.space.name, *arguments, timeout=90, **options)

    def drain(self, node, *flags):
        done = self.kubectl("drain", node, *flags)
        return done.stdout + done.stderr

    def evict(self, pod, **options):
        return self.api.really_evict(self.space.name, pod, **options).status

    def evict_until_gone(self, pod):
        return until(lambda: self.evict(pod) in (201, 404), every=0.1)

    def hold_the_replacement(self, pod):
        """Starts a surge whose new pod has nowhere to go until `make_room`."""
        self.kubectl("cordon", *self.nodes)
        assert self.evict(pod) == 429
        until(lambda: len(self.space.pods("web")) == 2)

    def make_room(self):
        self.kubectl("uncordon", *self.nodes)

    def release(self, state="ready"):
        annotations = {"release": "next", STATE: state}
        self.space.patch(
            "Deployment", "web", {"spec": {"template": {"metadata": {"annotations": annotations}}}}
        )

    def wait_until_closed(self):
        until(lambda: self.record() is None)
        self.space.wait_until_quiet()

    def event(self, reason):
        return until(lambda: self.space.events(reason))[0]


@pytest.fixture
def shop(plane, space, start):
    shop = Shop(plane, space, start)
    with evictions_go_to(plane, shop.port, space.name):
        yield shop
    for node in shop.nodes:
        plane.api.delete("Node", None, node)
