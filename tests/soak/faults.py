"""What goes wrong between the replicas and the API server."""

import random
import signal
from contextlib import ExitStack

from tests.sandbox.process import Controller
from tests.sandbox.proxy import LOSE_REPLY, WRITES, Proxy, Reply

PDBS = "poddisruptionbudgets"
FLAGS = (
    "--leader-election",
    "--lease-duration=5s",
    "--lease-renew-deadline=3s",
    "--lease-retry-period=400ms",
    "--enable-rollouts",
)
BAD_REPLIES = [Reply(429, headers={"Retry-After": "1"}), Reply(500), Reply(503), LOSE_REPLY]


class Replica:
    def __init__(self, plane):
        self.plane, self.proxy, self.lives = plane, Proxy(plane), []
        self.start()

    @property
    def controller(self):
        return self.lives[-1]

    def start(self):
        self.lives.append(
            Controller(self.plane.folder, "run", "--kubeconfig", self.proxy.kubeconfig, *FLAGS)
        )

    def close(self):
        self.controller.kill()
        self.proxy.close()


class Faults:
    def __init__(self, dice, plane, replicas, spaces, counts):
        self._dice, self._plane, self._replicas, self._spaces, self._counts = (
            dice,
            plane,
            replicas,
            spaces,
            counts,
        )
        self._write_dice = random.Random(
            dice.random()
        )  # its own, since the proxy's threads roll it
        self._undo = ExitStack()

    def begin(self):
        for replica in self._replicas:
            replica.proxy.on(
                WRITES, PDBS, self._bad_reply, when=lambda _: self._write_dice.random() < 1 / 3
            )

    def strike(self):
        faults = [
            self.cut_watches,
            self.expire_watches,
            self.lag_a_watch,
            self.kill,
            self.terminate,
            self.freeze,
            self.deny_writes,
            self.garble,
            self.refuse_the_token,
        ]
        fault = (
            self.restart_the_api_server if self._dice.random() < 0.04 else self._dice.choice(faults)
        )
        self._counts[f"fault: {fault.__name__}"] += 1
        fault(self._dice.choice(self._replicas))

    def end(self):
        self._undo.close()
        for replica in self._replicas:
            replica.proxy.clear()

    def cut_watches(self, replica):
        replica.proxy.cut_watches()

    def expire_watches(self, replica):
        replica.proxy.cut_watches(expire=True)

    def lag_a_watch(self, replica):
        self._undo.enter_context(replica.proxy.holding(self._dice.choice([PDBS, "deployments"])))

    def kill(self, replica):
        replica.controller.kill()
        replica.start()

    def terminate(self, replica):
        replica.controller.process.send_signal(signal.SIGCONT)
        replica.controller.wait_for("started")
        assert replica.controller.stop() == 0
        replica.start()

    def freeze(self, replica):
        process = replica.controller.process
        process.send_signal(signal.SIGSTOP)
        self._undo.callback(process.send_signal, signal.SIGCONT)

    def deny_writes(self, replica):
        namespace = self._dice.choice(self._spaces).name
        replica.proxy.on(
            WRITES, PDBS, Reply(403), when=lambda request: request.namespace == namespace
        )

    def garble(self, replica):
        """Makes one workload undecodable until the round ends."""
        proxy = replica.proxy
        proxy.rewrite = lambda _, data: data.replace(
            b'"matchLabels":{"app":"steady"}},"template"', b'"matchLabels":7},"template"'
        )
        proxy.cut_watches("deployments", expire=True)
        self._undo.callback(proxy.cut_watches, "deployments", expire=True)
        self._undo.callback(setattr, proxy, "rewrite", lambda _, data: data)

    def refuse_the_token(self, replica):
        replica.proxy.on(("get", *WRITES), None, Reply(401), times=2)

    def restart_the_api_server(self, _):
        self._plane.kill("kube-apiserver")
        self._plane.start_api_server()
        # After an outage it can stay behind for minutes, and it is not what is under test.
        self._plane.kill("kube-controller-manager")
        self._plane.start_controller_manager()

    def _bad_reply(self, _):
        self._counts["fault: a write refused, or its reply lost"] += 1
        return self._write_dice.choice(BAD_REPLIES)
