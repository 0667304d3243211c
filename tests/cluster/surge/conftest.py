"""Each test has three nodes of its own, and a lone replica `web` that takes time to start."""

import json

import pytest

from tests.sandbox.control_plane import free_port
from tests.sandbox.darkness import Darkness
from tests.sandbox.kubelet import STATE
from tests.sandbox.pool import Pool
from tests.sandbox.waiting import until
from tests.sandbox.webhook import evictions_go_to, surge_flags, wait_until_called


class Shop(Pool):
    def __init__(self, plane, space, start):
        super().__init__(plane, space, size=3)
        self.port = free_port()
        self._start = start

    def run(self, *flags, **options):
        probed_here = f"--lease-namespace={self.space.name}"
        self.controller = self._start(
            *surge_flags(self.plane, self.port), probed_here, *flags, **options
        )
        wait_until_called(self.api, self.space.name, self.controller)
        return self.controller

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

    def pod(self, name):
        return self.space.get("Pod", name)

    def record(self, pod):
        return json.loads(self.pod(pod)["metadata"]["annotations"].get("pdbctl/detached", "null"))

    def replacement_of(self, pod):
        (new,) = until(lambda: set(self.space.pods("web")) - {pod})
        return new

    def revision(self):
        return int(self.web()["metadata"]["annotations"]["deployment.kubernetes.io/revision"])

    def node_of(self, pod):
        return self.space.get("Pod", pod)["spec"]["nodeName"]

    def evict(self, pod, **options):
        return self.api.really_evict(self.space.name, pod, **options).status

    def evict_until_gone(self, pod):
        return until(lambda: self.evict(pod) in (201, 404), every=0.1)

    def hold_the_replacement(self, pod):
        """Starts a surge whose new pod has nowhere to go until `make_room`."""
        self.cordon(*self.nodes)
        assert self.evict(pod) == 429
        until(lambda: len(self.space.pods("web")) == 2)

    def make_room(self):
        self.uncordon(*self.nodes)

    def release(self, state="ready"):
        annotations = {"release": "next", STATE: state}
        self.space.patch(
            "Deployment", "web", {"spec": {"template": {"metadata": {"annotations": annotations}}}}
        )

    def wait_until_closed(self):
        until(lambda: not self.space.detached())
        self.space.wait_until_quiet()

    def event(self, reason):
        return until(lambda: self.space.events(reason))[0]


@pytest.fixture
def bare_shop(plane, space, start):
    """With no webhook registered."""
    with Shop(plane, space, start) as shop:
        yield shop


@pytest.fixture
def shop(plane, space, bare_shop):
    with evictions_go_to(plane, bare_shop.port, space.name):
        yield bare_shop
