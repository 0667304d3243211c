"""A seeded pool of 3 to 9 nodes, 60 to 95% full of workloads of every awkward sort."""

import random

from tests.sandbox import objects
from tests.sandbox.kubelet import SHUT_DOWN, START_UP, is_ready
from tests.sandbox.objects import manifest, selector
from tests.sandbox.scenes import HOST, REQUIRED, ZONE, expression
from tests.sandbox.waiting import until

SURGE_TIMEOUT = 10
_CPU = 4000
_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def add_zonal_volumes(space, stateful_set, zones):
    """Each replica gets a claim, bound to a volume in its zone."""
    stateful_set["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": _CLAIM}]
    for ordinal, zone in enumerate(zones):
        claim = f"data-{stateful_set['metadata']['name']}-{ordinal}"
        name, term = f"{space.name}-{claim}", {"matchExpressions": [expression(ZONE, "In", zone)]}
        offered = {
            "accessModes": _CLAIM["accessModes"],
            "capacity": {"storage": "1Gi"},
            "hostPath": {"path": "/data"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
            "claimRef": {"namespace": space.name, "name": claim},
        }
        space.api.create(manifest("PersistentVolume", name, offered))
        space.create(manifest("PersistentVolumeClaim", claim, _CLAIM | {"volumeName": name}))
        space.wait_until_bound()


class RandomPool:
    """A taint keeps other namespaces' pods off its nodes. A controller must be running."""

    def __init__(self, plane, space, seed):
        self._plane, self.space, self._dice = plane, space, random.Random(seed)
        dice, self._taint = self._dice, {"key": "pool", "value": space.name, "effect": "NoSchedule"}
        self.nodes = [f"{space.name}-{number}" for number in range(dice.randint(3, 9))]
        self._zones = "abc"[: dice.choice([1, 2, 3, 3])]
        for number, name in enumerate(self.nodes):
            labels = {"pool": space.name, ZONE: self._zones[number % len(self._zones)]}
            plane.kubelet.add_node(name, labels, [self._taint], f"{_CPU}m")
        self.strategy = {
            "extra_nodes": dice.choice([0, 0, 0, 1]),
            "at_a_time": dice.choice([1, 1, 1, 2]),
            "cordon_first": dice.random() < 0.2,
        }
        self.fullness = self._fill(dice.uniform(0.62, 0.95))
        self.order = dice.sample(self.nodes, len(self.nodes))

    def flags(self, *, with_order):
        given = {name.replace("_", "-"): value for name, value in self.strategy.items()}
        flags = ["--cordon-first"] * given.pop("cordon-first")
        flags += (f"--{name}={value}" for name, value in given.items())
        nodes = [f"--node={each}" for each in self.order]
        return flags + (nodes if with_order else [f"--selector=pool={self.space.name}"])

    def _fill(self, share):
        """A workload that the scheduler can't place in full is taken away again."""
        room, used, number = len(self.nodes) * _CPU, 0, 0
        while (missing := share * room - used) >= 250:
            wanted = {}
            while missing >= 250:
                number += 1
                body, cpu = self._workload(f"app{number}", missing, is_plain=number > 40)
                wanted[body["metadata"]["name"]] = body, cpu
                missing -= cpu
            self.space.create(*(body for body, _ in wanted.values()))
            placed = until(lambda wanted=wanted: self._placed(wanted), timeout=120, every=0.5)
            for name, (body, cpu) in wanted.items():
                if placed[name]:
                    used += cpu
                    self._maybe_add_a_budget(body)
                else:
                    self.space.delete(body["kind"], name)
            until(lambda: all(map(is_ready, self.space.list("Pod"))), timeout=120, every=0.5)
        until(self._is_counted, timeout=120, every=0.5)
        return used / room

    def _placed(self, wanted):
        pods, placed = self.space.list("Pod"), {}
        for name, (body, _) in wanted.items():
            own = [it for it in pods if it["metadata"]["labels"]["app"] == name]
            assert len(own) == body["spec"]["replicas"]
            assert all(it["spec"].get("nodeName") or it["status"].get("conditions") for it in own)
            placed[name] = all(it["spec"].get("nodeName") for it in own)
        return placed

    def _is_counted(self):
        """Each replicated workload has one PDB, which counts all of its pods."""
        workloads = self.space.list("Deployment") + self.space.list("StatefulSet")
        replicas = {it["metadata"]["name"]: it["spec"]["replicas"] for it in workloads}
        budgets = self.space.pdbs().values()
        apps = [it["spec"]["selector"]["matchLabels"]["app"] for it in budgets]
        assert len(set(apps)) == len(apps)
        assert set(apps) >= {name for name, count in replicas.items() if count > 1}
        healthy = (it["status"]["currentHealthy"] for it in budgets)
        return all(count == replicas.get(app) for app, count in zip(apps, healthy, strict=True))

    def _workload(self, name, most_cpu, is_plain):
        dice, pick = self._dice, self._dice.choice
        shapes = ["lone"] * 4 + ["replicated"] * 5 + ["spread", "apart", "volumes"] * (not is_plain)
        shape, cpu = pick(shapes), 250 if is_plain else pick([250, 500, 500, 1000, 1000, 1500])
        replicas = {"lone": 1, "volumes": pick([1, 2, 3])}.get(shape, pick([2, 2, 3, 4]))
        cpu = min(cpu, int(most_cpu // 250) * 250)
        replicas = min(replicas, int(most_cpu // cpu))
        body = (objects.stateful_set if shape == "volumes" else objects.deployment)(name, replicas)
        template, own = body["spec"]["template"], {"labelSelector": selector({"app": name})}
        template["metadata"]["annotations"] |= {START_UP: pick("12"), SHUT_DOWN: "1"}
        spec = template["spec"]
        spec |= {"nodeSelector": {"pool": self.space.name}, "tolerations": [self._taint]}
        spec["containers"][0]["resources"] = {"requests": {"cpu": f"{cpu}m"}}
        if shape == "spread":
            hard = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
            spec["topologySpreadConstraints"] = [own | hard | {"topologyKey": pick([ZONE, HOST])}]
        elif shape == "apart":
            term = own | {"topologyKey": pick([ZONE, HOST, HOST])}
            spec["affinity"] = {"podAntiAffinity": {REQUIRED: [term]}}
        elif shape == "volumes":
            add_zonal_volumes(self.space, body, [pick(self._zones) for _ in range(replicas)])
        if shape != "volumes" and dice.random() < 0.6:
            surge = {"pdbctl/surge": "true", "pdbctl/surge-timeout": f"{SURGE_TIMEOUT}s"}
            body["metadata"]["annotations"] = surge
        return body, cpu * replicas

    def _maybe_add_a_budget(self, workload):
        name, replicas = workload["metadata"]["name"], workload["spec"]["replicas"]
        specs = [{"maxUnavailable": "50%"}, {"minAvailable": 1}, {"maxUnavailable": 2}] * (
            replicas > 1
        )
        if "annotations" in workload["metadata"] or self._dice.random() < 0.1:
            specs.append({"minAvailable": replicas})
        if specs and self._dice.random() < 0.25:
            self.space.create(
                objects.pdb(name, selector({"app": name}), **self._dice.choice(specs))
            )
