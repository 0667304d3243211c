"""One unattended upgrade from end to end: with no pdbctl, an earlier release, and this one."""

import contextlib
import json
import shlex
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.bench import full_pool
from tests.bench.full_pool import POOL
from tests.sandbox import oracle
from tests.sandbox.api import PDB
from tests.sandbox.control_plane import ControlPlane, free_port
from tests.sandbox.darkness import Darkness, maker_of
from tests.sandbox.process import PDBCTL, Controller, pdbctl
from tests.sandbox.space import Space
from tests.sandbox.upgrader import Upgrader
from tests.sandbox.waiting import until
from tests.sandbox.webhook import evictions_go_to, surge_flags, wait_until_called

# Pods start in seconds here, so the times that take minutes in production are seconds too.
_DRAIN_TIMEOUT, _TIMES = "45s", ("--surge-timeout=15s", "--drain-patience=10s")


class _Platform(Upgrader):
    """It drains with kubectl, and at its time limit deletes the pods that are left."""

    def __init__(self, plane):
        super().__init__(plane, Space.existing(plane.api, None))
        self.blocks = {}  # by node and workload: the names of the pods left, and of their PDBs

    def drain(self, node):
        self.cordon(node)
        command = ("kubectl", "drain", node, "--delete-emptydir-data")
        if self._plane.run(*command, f"--timeout={_DRAIN_TIMEOUT}", check=False).returncode:
            for pod in self._api.list("Pod", fieldSelector=f"spec.nodeName={node}"):
                if "deletionTimestamp" not in pod["metadata"]:
                    budgets = self._api.list(PDB, pod["metadata"]["namespace"])
                    about = [pod, *(each for each in budgets if oracle.selects(each, pod))]
                    names = self.blocks.setdefault((node, maker_of(pod)), set())
                    names |= {each["metadata"]["name"] for each in about}
            self.stuck[node] = True
            self._plane.run(*command, "--disable-eviction")


class _Installed:
    """A release with surge on for every workload, and its commands."""

    def __init__(self, plane, program, stack):
        self._plane, self._program, port = plane, program, free_port()
        Space(plane.api, "pdbctl")
        self._flags = ("--kubeconfig", plane.kubeconfig, *surge_flags(plane, port), *_TIMES)
        flags = (*self._flags, "--lease-namespace=pdbctl")
        self.controller = Controller(plane.folder, "run", *flags, command=[program])
        stack.enter_context(self.controller)
        stack.enter_context(evictions_go_to(plane, port))
        wait_until_called(plane.api, "default", self.controller.wait_until_ready())
        self.controller.wait_for("pdb_added")
        self.wait_until_counted()

    def wait_until_counted(self):
        def is_counted(it):
            return it["status"].get("observedGeneration") == it["metadata"]["generation"]

        until(lambda: self.controller.is_idle() and all(map(is_counted, self._plane.api.list(PDB))))

    def ask(self, *arguments):
        done = pdbctl(self._plane.folder, *arguments, "-ojson", *self._flags, program=self._program)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)

    def rehearse(self, extra_nodes):
        return self.ask("rehearse", "-l", "pool=old", f"--extra-nodes={extra_nodes}")

    def follow_the_advice(self):
        """All that takes no change to an application. Gives the extra nodes to upgrade with."""
        extra_nodes = 0
        for _ in range(3):
            report = self.rehearse(extra_nodes)
            extra_nodes = max(extra_nodes, report["extra_nodes_needed"] or 0)
            for namespace in {it["namespace"] for it in report["stuck"] if "check" in it["fix"]}:
                stuck = {pdb for each in report["stuck"] for pdb in each["pdbs"]}
                for each in self.ask("check", "-n", namespace)["findings"]:
                    for command in each["commands"] if stuck & set(each["pdbs"]) else ():
                        self._plane.run(*shlex.split(command))
            for each in report["dark"]:
                if "pdbctl/surge-timeout" in each["fix"]:
                    space, longer = Space.existing(self._plane.api, each["namespace"]), "35s"
                    space.annotate(*each["workload"].split("/"), {"pdbctl/surge-timeout": longer})
            self.wait_until_counted()
        return extra_nodes


def _workloads(entries):
    """How many of the entries name each."""
    return Counter(
        (each["namespace"], name.rpartition("/")[2])
        for each in entries
        for name in each.get("workloads") or [each["workload"]]
    )


def _foreseen_by_check(installed):
    """A release with no `rehearse` is asked about each node."""
    reports = [installed.ask("check", f"--node={node}") for node in POOL]
    found = [each for it in reports for each in it["findings"] + it["notices"] if each["workloads"]]
    stuck = (it for it in found if it["pods"] and it["severity"] in ("permanent", "temporary"))
    no_room = (each for each in found if each["code"] == "NowhereToGo")
    return _workloads([*stuck, *no_room]), _workloads(
        it for it in found if it["code"] == "GoesDark"
    )


def _upgrade(who, program):
    with ControlPlane() as plane, contextlib.ExitStack() as stack:
        yield "the pool's CPU that is requested, %", 100 * full_pool.fill(plane)
        yield "workloads", len(plane.api.list("Deployment") + plane.api.list("StatefulSet"))
        installed, extra_nodes = program and _Installed(plane, program, stack), int(who == "spare")
        if who == "advised":
            yield "extra nodes", (extra_nodes := installed.follow_the_advice())
        if who == "release":
            may_stick, may_go_dark = _foreseen_by_check(installed)
        elif installed:
            report = installed.rehearse(extra_nodes)
            may_stick, may_go_dark = _workloads(report["stuck"]), _workloads(report["dark"])
        darkness, platform = Darkness(plane.api), _Platform(plane)
        platform.upgrade(POOL, extra_nodes)
        yield "workload-seconds dark", sum(darkness.seconds().values())
        dark, blocks = darkness.times, platform.blocks
        yield "drains that failed", len(platform.stuck)
        yield "blocks", len(blocks)
        yield "outages", dark.total()
        if installed:
            yield "blocks foreseen", sum(workload in may_stick for _, workload in blocks)
            yield "outages foreseen", (foreseen := sum(dark[each] for each in may_go_dark))
            yield "outages not foreseen", dark.total() - foreseen
            yield "false alarms of a block", len(may_stick.keys() - {it for _, it in blocks})
            yield "false alarms of an outage", len(may_go_dark.keys() - dark.keys())
            yield from _told(installed.controller, blocks, dark, is_this_release=program == PDBCTL)
        if program == PDBCTL:
            yield from _recorded(installed, blocks, dark)
            if missed := {it for _, it in blocks} - set(may_stick) | set(dark) - set(may_go_dark):
                print(f"  {who}: not foreseen: {sorted(missed)}")


def _told(controller, blocks, dark, is_this_release):
    """For 0.2.0 a failed surge counts as telling of an outage, since it has no other way."""
    lines = controller.logs("drain_blocked")
    pods = {(it["node"], it["namespace"], pod) for it in lines for pod in it["pods"]}
    yield "blocks told", _count_among(blocks, pods)
    events = ["workload_dark"] if is_this_release else ["surge_failed", "surge_skipped"]
    told = _workloads(each for event in events for each in controller.logs(event))
    yield "outages told", (dark & told).total()


def _recorded(installed, blocks, dark):
    def all_are_over():
        drains = installed.ask("drains")["finished"]
        assert all(each["seconds"] is not None for it in drains for each in it["dark"])
        return len(drains) == len(POOL) and drains

    drains = until(all_are_over, every=2)
    held = {(it["node"], each["namespace"], each["pdb"]) for it in drains for each in it["blocks"]}
    yield "blocks recorded", _count_among(blocks, held)
    outages = [each for it in drains for each in it["dark"]]
    yield "outages recorded", (dark & _workloads(outages)).total()
    yield "workload-seconds dark, as recorded", sum(each["seconds"] for each in outages)


def _count_among(blocks, named):
    return sum(
        any((node, namespace, name) in named for name in names)
        for (node, (namespace, _)), names in blocks.items()
    )


def upgrade(options):
    """They run side by side, each on its own control plane, since they mostly wait.

    `spare` has no pdbctl but an extra node, to show how much of the advice's gain is mere room.
    """
    programs = {"without": None, "spare": None, "pdbctl": PDBCTL, "advised": PDBCTL}
    programs |= {"release": options.release} if options.release else {}
    for _ in range(options.runs):
        with ThreadPoolExecutor(len(programs)) as threads:
            results = threads.map(lambda each: list(_upgrade(*each)), programs.items())
            for who, figures in zip(programs, results, strict=True):
                yield from ((f"upgrade: {measure}", who, value) for measure, value in figures)
