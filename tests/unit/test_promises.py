"""The promises, over random namespaces and random orders of events, passes and landings."""

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pdbctl.core.decision import Create, Delete, decide
from pdbctl.core.forecast import forecast
from pdbctl.core.model import Kind, Owner
from pdbctl.core.verdict import Reason
from tests.sandbox import oracle
from tests.unit.world import World, budget, select, workload

SEEDED = settings(max_examples=1500, derandomize=True, deadline=None, database=None)
NAMES = ["a", "b", "c", "d"]


def random_labels(dice, at_least=0):
    keys = dice.sample(["app", "track", "tier"], dice.choice([at_least, 1, 1, 2, 2]))
    return {key: dice.choice("xxy") for key in keys}


def random_selector(dice, at_least=0):
    expressions = [
        ("zone", "In", "x", "y"),
        ("zone", "Exists"),
        ("legacy", "DoesNotExist"),
        ("legacy", "NotIn", "x"),
    ]
    return select(
        random_labels(dice, at_least), *[dice.choice(expressions)] * (dice.random() < 0.2)
    )


def random_workload(dice, existing):
    kind = dice.choice([Kind.DEPLOYMENT, Kind.DEPLOYMENT, Kind.DEPLOYMENT, Kind.STATEFUL_SET])
    name = dice.choice(NAMES)
    old = existing.get(("ns", kind, name))
    replicas = dice.choice([0, 1, 2, 2, 3, 3])
    annotations = [
        {"pdbctl/enabled": "false"},
        {"pdbctl/min-available": "80%"},
        {"pdbctl/max-unavailable": "0"},
    ]
    selector = old.selector if old else random_selector(dice, at_least=1)
    extra = random_labels(dice) | ({"legacy": "x"} if dice.random() < 0.1 else {})
    if not selector.matches(extra | selector.sample()):
        del extra["legacy"]
    return workload(
        name,
        replicas,
        selector,
        old.pod_labels if old and dice.random() < 0.6 else extra,
        kind,
        ready=replicas if dice.random() < 0.85 else 0,
        annotations=dice.choice(annotations + [{}] * 15),
        rolled_out=True,
    )


def random_pdb(dice, existing):
    if existing and dice.random() < 0.5:
        owner = existing[dice.choice(sorted(existing))]
        _, kind, name = owner.key
        reference = Owner(kind.api_version, kind, name, owner.uid)
        selector = owner.selector if dice.random() < 0.7 else random_selector(dice)
        return budget(
            f"{name}-pdb-controller",
            selector,
            labels={"heritage": "pdb-controller"},
            owners=(reference,),
        )
    return budget(
        f"user-{dice.choice('12')}", random_selector(dice) if dice.random() < 0.9 else None
    )


def pods_of(each):
    for ordinal in range(each.replicas):
        own = {"statefulset.kubernetes.io/pod-name": f"{each.key.name}-{ordinal}"}
        added = {"pod-template-hash": "1"} if each.key.kind is Kind.DEPLOYMENT else own
        yield {"metadata": {"labels": each.pod_labels | added}}


def selects(pdb, pod):
    return oracle.selects({"spec": pdb.spec.to_json()}, pod)


class Run(World):
    """Several writes can be in flight, and land in any order."""

    def __init__(self, dice):
        super().__init__()
        self.dice, self.workloads, self.in_flight = dice, {}, {}

    def outside_event(self):
        dice, roll = self.dice, self.dice.random()
        if roll < 0.7 or not self.workloads:
            new = random_workload(dice, self.workloads)
            self.workloads[new.key] = new
            self.put(new)
        elif roll < 0.8:
            self.remove(self.workloads.pop(dice.choice(sorted(self.workloads))))
        elif roll < 0.93:
            self.put(random_pdb(dice, self.workloads))
        elif self.view.budgets:
            self.remove(self.view.budgets[dice.choice(sorted(self.view.budgets))])
        for name in sorted(self.view.users.in_doubt):  # the look-ups
            pdb = self.view.budgets[name]
            live = [
                key
                for key, each in self.workloads.items()
                if any(selects(pdb, pod) for pod in pods_of(each))
            ]
            self.wake(self.view.saw_pods_of(name, live, complete=True))

    def step(self):
        startable = sorted(self.due - self.in_flight.keys())
        if startable and (not self.in_flight or self.dice.random() < 0.7):
            self.begin_pass(self.dice.choice(startable))
        elif self.in_flight:
            key = self.dice.choice(sorted(self.in_flight))
            self.land(self.in_flight.pop(key))
            self.wake(self.view.end_write(key))

    def begin_pass(self, key):
        self.due.remove(key)
        decision = decide(self.view, key, self.now)
        if (write := decision.write) and not decision.in_the_way:
            if isinstance(write, Create):
                assert write.name not in self.view.budgets
            else:
                assert not write.name.startswith("user")
            if not isinstance(write, Delete):
                self.view.begin_write(write.name, write.desired)
            self.in_flight[key] = write

    def land(self, write):
        before = self.coverage()
        super().land(write)
        for was, now in zip(before, self.coverage(), strict=True):
            assert len(now) <= 1 or now <= was, f"{write} put a pod under {now}"

    def coverage(self):
        pods = [pod for each in self.workloads.values() for pod in pods_of(each)]
        return [
            {name for name, pdb in self.view.budgets.items() if selects(pdb, pod)} for pod in pods
        ]

    def play(self):
        for _ in range(self.dice.randint(3, 14)):
            # An outside change that races a write in flight is the outsider's doing.
            while self.in_flight:
                self.step()
            for _ in range(self.dice.randint(1, 3)):
                self.outside_event()
            for _ in range(self.dice.choice([0, 2, 6, 30])):
                self.step()
        for _ in range(1000):
            self.step()
        assert not self.due | self.in_flight.keys(), "it never comes to rest"
        return self


@SEEDED
@given(st.randoms(use_true_random=True))
def test_every_order_of_events_comes_to_a_right_rest(dice):
    run = Run(dice).play()
    view = run.view
    for key in view.workload_keys():
        assert decide(view, key, run.now).write is None, "a second pass would write"
    for each in run.workloads.values():
        verdict, held = run.decide(each).verdict, view.own.held_by(each.key)
        assert verdict.message
        assert bool(held) == (verdict.reason is Reason.PROTECTED)
        covering = held or (verdict.holder and view.own.held_by(verdict.holder))
        assert bool(covering) == (verdict.reason in (Reason.PROTECTED, Reason.SHARED_BUDGET))
        for pod in pods_of(each):
            over = [pdb for pdb in view.budgets.values() if selects(pdb, pod)]
            ours = [pdb for pdb in over if view.own.workload_of(pdb.name)]
            assert over == ours == [covering] if covering else not ours
        if held:
            assert held.spec.required(each.replicas) < each.replicas


@SEEDED
@given(st.randoms(use_true_random=True))
def test_a_restart_at_rest_writes_nothing(dice):
    run = Run(dice).play()
    objects = [*run.workloads.values(), *run.view.budgets.values()]
    dice.shuffle(objects)
    restarted = World(*objects)
    for name in sorted(restarted.view.users.in_doubt):
        restarted.view.saw_pods_of(name, [], complete=True)
    assert not [each for each in forecast(restarted.view, run.now) if each.writes]


@settings(SEEDED, max_examples=300)
@given(st.randoms(use_true_random=True))
def test_losing_readiness_writes_nothing_without_a_ttl(dice):
    run = Run(dice).play()
    for each in run.workloads.values():
        run.put(replace(each, ready=0, status_is_current=dice.random() < 0.5))
    assert run.settle() == []
