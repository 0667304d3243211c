"""What the scheduler requires of a node before it puts a pod there. Resources are left out."""

from msgspec import Struct

from pdbctl.model.selectors import Labels, Selector
from pdbctl.model.values import whole_number


class Taint(Struct, frozen=True, gc=False):
    key: str = ""
    value: str = ""
    effect: str = ""


CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")


class Toleration(Struct, frozen=True, gc=False):
    key: str = ""
    operator: str = "Equal"
    value: object = ""  # a manifest may have left `true` unquoted
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        return self.applies_to(taint) and (self.operator == "Exists" or self.value == taint.value)

    def applies_to(self, taint: Taint) -> bool:
        """Whether it tolerates the taint for some value. An empty key or effect matches any."""
        return self.key in ("", taint.key) and self.effect in ("", taint.effect)


class NodeRequirement(Struct, frozen=True, gc=False):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Labels) -> bool:
        value = labels.get(self.key)
        if self.operator in ("Gt", "Lt"):
            have, bound = (
                whole_number(each or "") for each in (value, next(iter(self.values), ""))
            )
            if have is None or bound is None:
                return False
            return have > bound if self.operator == "Gt" else have < bound
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        return (value is not None) == (self.operator == "Exists")


class NodeTerm(Struct, frozen=True, gc=False, rename="camel"):
    match_expressions: tuple[NodeRequirement, ...] = ()
    match_fields: tuple[NodeRequirement, ...] = ()

    def matches(self, name: str, labels: Labels) -> bool:
        """An empty term matches no node."""
        by_name = all(each.matches({"metadata.name": name}) for each in self.match_fields)
        by_label = all(each.matches(labels) for each in self.match_expressions)
        return by_name and by_label and bool(self.match_fields or self.match_expressions)


class AntiAffinity(Struct, frozen=True, gc=False):
    selector: Selector
    topology_key: str
    namespaces: tuple[str, ...] | None  # None is all of them

    def repels(self, namespace: str, labels: Labels) -> bool:
        applies = self.namespaces is None or namespace in self.namespaces
        return applies and self.selector.matches(labels)


class Placement(Struct, frozen=True, gc=False):
    node_selector: Labels = {}
    node_terms: tuple[NodeTerm, ...] | None = None  # any one must match
    tolerations: tuple[Toleration, ...] = ()
    anti_affinity: tuple[AntiAffinity, ...] = ()
