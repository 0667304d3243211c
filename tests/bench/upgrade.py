"""One unattended upgrade on EKS, from end to end: without pdbctl, with it, and with its advice."""

import contextlib
import json
import re
import shlex
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from types import SimpleNamespace

from tests.bench import full_pool
from tests.bench.full_pool import NODE_GROUP, POOL
from tests.flags import for_a_command
from tests.sandbox import oracle
from tests.sandbox.api import PDB
from tests.sandbox.control_plane import ControlPlane, free_port
from tests.sandbox.darkness import Darkness, maker_of
from tests.sandbox.kubelet import is_ready
from tests.sandbox.platforms import Eks
from tests.sandbox.process import Controller, pdbctl
from tests.sandbox.random_pools import PLACEHOLDER
from tests.sandbox.space import Space
from tests.sandbox.waiting import until
from tests.sandbox.webhook import evictions_go_to, surge_flags, wait_until_called

# Pods start in seconds here, so the times that take minutes in production are seconds too.
_DRAIN_LIMIT = 25
_SURGE_TIMEOUT = 12
_RETRY = 1
_TIMES = (f"--surge-timeout={_SURGE_TIMEOUT}s", "--drain-patience=10s")
_ZONES = "abc"
_ROUNDS_OF_ADVICE = 3
_LONGEST_ADVICE = 600  # in seconds


class _ForcedEks(Eks):
    """EKS would stop at a drain that fails. This deletes the pods that are left, and goes on."""

    def __init__(self, plane):
        everywhere = Space.existing(plane.api, None)
        pool = SimpleNamespace(plane=plane, api=plane.api, space=everywhere, nodes=list(POOL))
        super().__init__(pool, _DRAIN_LIMIT)
        self.failed = set()  # the nodes that were not empty at the limit
        self.blocks = {}  # by node and workload: the names of the pods left, and of their PDBs

    def roll_and_settle(self):
        self.roll(POOL)
        self._settle()

    def _empties_in_time(self, node):
        deadline = time.monotonic() + _DRAIN_LIMIT
        while pods := self._pods_on(node):
            staying = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
            if time.monotonic() > deadline:
                self.failed.add(node)
                for pod in staying:
                    self._delete_the_blocked(pod, node)
            else:
                with ThreadPoolExecutor(len(pods)) as threads:
                    list(threads.map(self._evict, staying))
            time.sleep(_RETRY)
        return True

    def _evict(self, pod):
        meta = pod["metadata"]
        same_pod = {"uid": meta["uid"]}
        return self._api.really_evict(meta["namespace"], meta["name"], preconditions=same_pod)

    def _delete_the_blocked(self, pod, node):
        meta = pod["metadata"]
        budgets = self._api.list(PDB, meta["namespace"])
        about = [pod, *(budget for budget in budgets if oracle.selects(budget, pod))]
        names = self.blocks.setdefault((node, maker_of(pod)), set())
        names |= {item["metadata"]["name"] for item in about}
        self._api.delete("Pod", meta["namespace"], meta["name"])


class _Installed:
    """The controller with surge on for every workload, and the commands."""

    def __init__(self, plane, stack):
        self._plane = plane
        port = free_port()
        Space(plane.api, "pdbctl")
        flags = ("--kubeconfig", plane.kubeconfig, *surge_flags(plane, port), *_TIMES)
        self._flags = for_a_command(flags)
        self.controller = Controller(plane.folder, "run", *flags, "--lease-namespace=pdbctl")
        stack.enter_context(self.controller)
        stack.enter_context(evictions_go_to(plane, port))
        wait_until_called(plane.api, "default", self.controller.wait_until_ready())
        self.controller.wait_for("pdb_added")
        self.wait_until_counted()

    def wait_until_counted(self):
        def is_counted(budget):
            return budget["status"].get("observedGeneration") == budget["metadata"]["generation"]

        until(lambda: self.controller.is_idle() and all(map(is_counted, self._plane.api.list(PDB))))

    def ask(self, *arguments):
        done = pdbctl(self._plane.folder, *arguments, "-ojson", *self._flags)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)

    def rehearse(self):
        """What it says of the node group that is upgraded."""
        report = self.ask("rehearse", f"--drain-timeout={_DRAIN_LIMIT}s")
        (pool,) = (pool for pool in report["pools"] if pool["name"] == NODE_GROUP)
        assert pool["platform"] == "eks"
        return pool | {
            part: [entry for entry in report[part] if entry["pool"] == NODE_GROUP]
            for part in ("stuck", "dark")
        }


class _Follower:
    """It follows all of `rehearse`'s advice that takes no change to an application."""

    def __init__(self, plane, installed):
        self._plane = plane
        self._installed = installed
        self.added_nodes = 0

    def follow(self):
        """Gives the last rehearsal, which is of the pool as it will be upgraded."""
        report = self._installed.rehearse()
        for _ in range(_ROUNDS_OF_ADVICE):
            steps = [
                *self._run_commands(report),
                *self._raise_quotas(report),
                *self._lengthen_surges(report),
                *self._add_room(report),
            ]
            if not steps:
                break
            for step in steps:
                print(f"  advice: {step}", flush=True)
            self._installed.wait_until_counted()
            report = self._installed.rehearse()
        return report

    def _run_commands(self, report):
        commands = (
            command
            for entry in report["stuck"]
            for command in entry["commands"]
            if command not in entry["alternative_commands"]
        )
        for command in dict.fromkeys(commands):
            self._plane.run(*shlex.split(command))
            yield command

    def _raise_quotas(self, report):
        """The pool's one quota counts pods, and the fix has its name and the limit to set."""
        for entry in _advised_to(" to pods=", report):
            advised = re.search(r"ResourceQuota (\S+) to pods=(\d+)", entry["fix"])
            name, limit = advised.groups()
            self._set_quota(entry["namespace"], name, {"pods": limit})
            yield f"a limit of {limit} pods in the quota {name}"

    def _set_quota(self, namespace, name, hard):
        space = Space.existing(self._plane.api, namespace)
        space.patch("ResourceQuota", name, {"spec": {"hard": hard}})
        until(lambda: space.get("ResourceQuota", name)["status"]["hard"] == hard)

    def _lengthen_surges(self, report):
        longer = {"pdbctl/surge-timeout": f"{2 * _SURGE_TIMEOUT}s"}
        for outage in _advised_to("longer pdbctl/surge-timeout", report):
            space = Space.existing(self._plane.api, outage["namespace"])
            space.annotate(*outage["workload"].split("/"), longer)
            yield f"twice the surge timeout for {outage['workload']}"

    def _add_room(self, report):
        """EKS adds a node in each zone by itself, and any others go into another node group."""
        if report["extra_nodes_needed"] is not None:
            missing = report["extra_nodes_needed"] - len(_ZONES)
        elif _advised_to("Add a node", report):
            missing = 1
        else:
            missing = 0
        for _ in range(missing):
            _add_a_spare_node(self._plane, self.added_nodes)
            self.added_nodes += 1
            yield "a node in another node group"


def _advised_to(words, report):
    return [entry for entry in report["stuck"] + report["dark"] if words in entry["fix"]]


def _add_a_spare_node(plane, index):
    full_pool.add_node(plane, f"spare-{index}", "spare", _ZONES[index % len(_ZONES)])


def _workloads(entries):
    """For each workload, how many of the entries name it."""
    return Counter(
        (entry["namespace"], name.rpartition("/")[2])
        for entry in entries
        for name in entry.get("workloads") or [entry["workload"]]
    )


def _upgrade(who, added_nodes):
    """`added_nodes` is a future, by which `advised` tells `spare` how many nodes it has added."""
    with ControlPlane() as plane, contextlib.ExitStack() as stack:
        yield "the pool's CPU that is requested, %", 100 * full_pool.fill(plane)
        yield "workloads", len(plane.api.list("Deployment") + plane.api.list("StatefulSet"))
        installed = None if who in ("without", "spare") else _Installed(plane, stack)
        if who == "advised":
            follower = _Follower(plane, installed)
            report = follower.follow()
            added_nodes.set_result(follower.added_nodes)
            yield "nodes added", follower.added_nodes
        elif who == "spare":
            if not added_nodes.result(timeout=_LONGEST_ADVICE):
                return
            for index in range(added_nodes.result()):
                _add_a_spare_node(plane, index)
        elif installed:
            report = installed.rehearse()
        darkness = Darkness(plane.api)
        platform = _ForcedEks(plane)
        platform.roll_and_settle()
        yield "workload-seconds dark", _without_placeholders(darkness.seconds()).total()
        dark = _without_placeholders(darkness.times)
        yield "drains that failed", len(platform.failed)
        yield "blocks", len(platform.blocks)
        yield "outages", dark.total()
        if installed:
            yield from _foreseen(who, report, platform.blocks, dark)
            yield from _logged(installed.controller, platform.blocks, dark)
            yield from _recorded(plane, installed, platform.blocks, dark)


def _without_placeholders(by_workload):
    """They are there to be preempted, so nobody misses them."""
    return Counter({key: value for key, value in by_workload.items() if key[1] != PLACEHOLDER})


def _foreseen(who, report, blocks, dark):
    may_stick = set(_workloads(report["stuck"]))
    may_go_dark = set(_workloads(report["dark"]))
    blocked = {workload for _, workload in blocks}
    yield "blocks foreseen", sum(workload in may_stick for _, workload in blocks)
    foreseen = sum(dark[workload] for workload in may_go_dark)
    yield "outages foreseen", foreseen
    yield "outages not foreseen", dark.total() - foreseen
    yield "false alarms of a block", len(may_stick - blocked)
    yield "false alarms of an outage", len(may_go_dark - set(dark))
    if missed := (blocked - may_stick) | (set(dark) - may_go_dark):
        print(f"  {who}: not foreseen: {sorted(missed)}")


def _logged(controller, blocks, dark):
    lines = controller.logs("drain_blocked")
    pods = {(line["node"], line["namespace"], pod) for line in lines for pod in line["pods"]}
    yield "blocks logged", _count_among(blocks, pods)
    yield "outages logged", (dark & _workloads(controller.logs("workload_dark"))).total()


def _recorded(plane, installed, blocks, dark):
    """An outage may only be open if its workload really has no ready pod at the end."""

    def all_are_over():
        drains = installed.ask("drains")["finished"]
        lasting = _workloads(
            outage for drain in drains for outage in drain["dark"] if outage["seconds"] is None
        )
        serving = {maker_of(pod) for pod in plane.api.list("Pod") if is_ready(pod)}
        assert not serving & set(lasting), lasting
        return len(drains) == len(POOL) and drains

    drains = until(all_are_over, every=2)
    held = {
        (drain["node"], block["namespace"], block["pdb"])
        for drain in drains
        for block in drain["blocks"]
    }
    yield "blocks recorded", _count_among(blocks, held)
    outages = [outage for drain in drains for outage in drain["dark"]]
    yield "outages recorded", (dark & _workloads(outages)).total()
    ended = [outage["seconds"] for outage in outages if outage["seconds"] is not None]
    yield "outages that outlast the upgrade", len(outages) - len(ended)
    yield "workload-seconds dark in the others, as recorded", sum(ended)


def _count_among(blocks, named):
    return sum(
        any((node, namespace, name) in named for name in names)
        for (node, (namespace, _)), names in blocks.items()
    )


def upgrade(options):
    """The columns run side by side, each on its own control plane, since they mostly wait.

    `spare` has no pdbctl but the nodes that the advice adds, to show how much is mere room.
    """
    columns = ("without", "spare", "pdbctl", "advised")
    for _ in range(options.runs):
        added_nodes = Future()
        with ThreadPoolExecutor(len(columns)) as threads:
            results = threads.map(list, [_upgrade(who, added_nodes) for who in columns])
            for who, figures in zip(columns, results, strict=True):
                yield from ((f"upgrade: {measure}", who, value) for measure, value in figures)
