"""Rehearsals beside real upgrades, and the model of placement beside the real scheduler."""

import json
import os
import random
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.bench.rig import time_command
from tests.dumps import Dump
from tests.sandbox import scenes
from tests.sandbox.control_plane import ControlPlane, free_port
from tests.sandbox.darkness import Darkness
from tests.sandbox.objects import selector
from tests.sandbox.process import Controller, pdbctl
from tests.sandbox.random_pools import RandomPool
from tests.sandbox.space import Space
from tests.sandbox.upgrader import Upgrader
from tests.sandbox.webhook import evictions_go_to, surge_flags, wait_until_called

_AT_ONCE = 8
_KINDS = "nodes,ns,pods,deploy,sts,pdb,pvc,pv"


class Compared(NamedTuple):
    seed: int
    report: dict
    stuck: dict  # by workload: whether it was for want of room
    dark: set
    fullness: float

    def foretold(self, *certainties):
        """The names of the workloads that were to stick, and of those that were to go dark."""
        stuck, dark = (
            [it for it in self.report[key] if it["certainty"] in certainties]
            for key in ("stuck", "dark")
        )
        names = (name for each in stuck for name in each["workloads"])
        return {it.partition("/")[2] for it in names}, {
            it["workload"].partition("/")[2] for it in dark
        }


def _compare(plane, space, seed, flags, keep_in, with_extra_nodes):
    pool = RandomPool(plane, space, seed)
    credentials = ("--kubeconfig", plane.kubeconfig)
    done = pdbctl(plane.folder, "rehearse", "-ojson", *credentials, *flags, *pool.flags())
    assert done.returncode in (0, 1), done.stderr
    report, strategy = json.loads(done.stdout), pool.strategy
    if with_extra_nodes:
        strategy = strategy | {"extra_nodes": report["extra_nodes_needed"] or 0}
    elif keep_in:
        dump = plane.run("kubectl", "get", _KINDS, "-n", space.name, "-ojson").stdout
        (keep_in / f"{seed}.json").write_text(dump)
    darkness, upgrader = Darkness(plane.api, space.name), Upgrader(plane, space)
    upgrader.upgrade(pool.order, **strategy)
    dark = {name for _, name in darkness.seconds()}
    if keep_in and not with_extra_nodes:
        happened = {
            "flags": pool.flags(),
            "stuck": upgrader.stuck,
            "dark": sorted(dark),
            "order": pool.order,
        }
        (keep_in / f"{seed}.happened").write_text(json.dumps(happened))
    plane.api.delete("Namespace", None, space.name)
    for name in upgrader.copies:
        plane.api.delete("Node", None, name)
    return Compared(seed, report, upgrader.stuck, dark, pool.fullness)


def _upgrade_all(seeds, with_extra_nodes):
    """The pools share a control plane, since they spend most of their time waiting."""
    keep_in = Path(folder) if (folder := os.environ.get("KEEP_DUMPS_IN")) else None
    with ControlPlane() as plane:
        flags = (*surge_flags(plane, port := free_port()), "--no-surge")
        with (
            Controller(plane.folder, "run", "--kubeconfig", plane.kubeconfig, *flags) as controller,
            evictions_go_to(plane, port),
            ThreadPoolExecutor(_AT_ONCE) as threads,
        ):
            wait_until_called(plane.api, "default", controller.wait_until_ready())

            def one(seed):
                space = Space(plane.api, f"pool-{seed}")
                return _compare(plane, space, seed, flags, keep_in, with_extra_nodes)

            return list(threads.map(one, seeds))


def tally(pools):
    count = Counter()
    for each in pools:
        verdict, outcome = each.report["verdict"], "stuck" if each.stuck else "finished"
        count[outcome] += 1
        count[outcome, verdict] += 1
        for certain, happened in zip(
            each.foretold("will"), (each.stuck.keys(), each.dark), strict=True
        ):
            count["will"] += len(certain)
            count["will, and did"] += len(certain & happened)
        _, listed = each.foretold("will", "may")
        count["listed"] += len(listed)
        count["listed, and dark"] += len(listed & each.dark)
        count["dark, not listed"] += len(each.dark - listed)
        if each.dark - listed or (each.stuck and verdict == "finishes"):
            print(
                f"  seed {each.seed}: {verdict}; stuck {each.stuck}; unlisted {each.dark - listed}"
            )
    return count


def rehearsals(options):
    pools = _upgrade_all(range(options.seed, options.seed + options.pools), with_extra_nodes=False)
    count = tally(pools)
    lacked_room = [
        it.seed for it in pools if any(it.stuck.values()) and it.report["extra_nodes_needed"]
    ]
    again = _upgrade_all(lacked_room, with_extra_nodes=True)
    again = [each for each in again if each.report["extra_nodes_needed"] is not None]
    figures = {
        "pools upgraded": len(pools),
        "emptiest pool, % full": 100 * min(each.fullness for each in pools),
        "pools that stuck, %": 100 * count["stuck"] / len(pools),
        "pools that stuck, but were called finishes": count["stuck", "finishes"],
        "pools that stuck, called sticks, %": 100 * count["stuck", "sticks"] / count["stuck"],
        "pools that finished, called finishes, %": 100
        * count["finished", "finishes"]
        / count["finished"],
        "blocks and outages called will": count["will"],
        "of those, happened, %": 100 * count["will, and did"] / count["will"],
        "workloads listed in dark": count["listed"],
        "of those, went dark, %": 100 * count["listed, and dark"] / count["listed"],
        "workloads that went dark unlisted": count["dark, not listed"],
        "pools upgraded again with extra_nodes_needed": len(again),
        "of those, stuck for want of room": sum(any(each.stuck.values()) for each in again),
    }
    return ((measure, "pdbctl", value) for measure, value in figures.items())


def placement(options):
    with ControlPlane() as plane:
        seeds = range(options.seed, options.seed + -(-5000 // scenes.PODS_IN_A_SCENE))
        disagreements, seen = scenes.compare(plane, Space(plane.api), seeds)
    for each in disagreements:
        print(json.dumps(each))
    yield "pods that the model found to fit", "pdbctl", seen["fits"]
    yield "pods that the model found not to fit", "pdbctl", seen["does not fit"]
    yield "disagreements with the scheduler", "pdbctl", len(disagreements)


def _large_dump(nodes):
    """30 pods fill 85% of each node: lone ones that surge, and replicas under PDBs, some spread."""
    dice, names = random.Random(nodes), [f"{'abc'[it % 3]}{it}" for it in range(nodes)]
    dump, slots = Dump(*names, cpu="8"), [name for _ in range(30) for name in names]
    while slots:
        name, replicas = f"app-{len(slots)}", dice.choice([1, 1, 2, 3, 3, 6, 9])
        places, slots, own = (
            slots[:replicas],
            slots[replicas:],
            {"labelSelector": selector({"app": name})},
        )
        rules = [{}] * 3 + [
            {"topologySpreadConstraints": [own | {"maxSkew": 1, "topologyKey": scenes.ZONE}]}
        ]
        rules.append(
            {
                "affinity": {
                    "podAntiAffinity": {scenes.REQUIRED: [own | {"topologyKey": scenes.HOST}]}
                }
            }
        )
        metadata = {"namespace": f"team-{len(slots) % 30}"}
        cpu, surge = dice.choice(["100m", "200m", "380m"]), {"pdbctl/surge": "true"}
        dump.app(name, places, cpu, pod=dice.choice(rules), annotations=surge, **metadata)
        if replicas > 1:
            dump.pdb(name, metadata)
    for pod in (each for each in dump.items if each["kind"] == "Pod"):  # about 3 KB in all
        pod["spec"]["containers"][0]["env"] = [
            {"name": f"KEY_{it}", "value": "v" * 30} for it in range(25)
        ]
    return dump


def rehearsal_cost(_options):
    with tempfile.TemporaryDirectory() as folder:
        for nodes in (50, 500):
            path = Path(folder, "dump.yaml")
            path.write_text(yaml.dump(_large_dump(nodes).as_a_list(), Dumper=yaml.CSafeDumper))
            webhook = ("--webhook-address=127.0.0.1:1", f"--webhook-cert-dir={folder}")
            for how, flags in (("", ()), (", 5 at a time", ("--at-a-time=5", "--cordon-first"))):
                cost = time_command(folder, {}, "rehearse", "-f", path, *webhook, *flags)
                assert cost.exit_code in (0, 1)
                yield f"rehearse, {nodes} nodes{how}: CPU, s", "pdbctl", cost.cpu
                yield f"rehearse, {nodes} nodes{how}: peak memory, MiB", "pdbctl", cost.mib
