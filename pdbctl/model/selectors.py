"""Label selectors, matched as Kubernetes matches them."""

from collections.abc import Collection, Mapping
from enum import StrEnum
from functools import lru_cache
from typing import Any

from msgspec import Struct

from pdbctl.model import limits

Labels = Mapping[str, str]
# What an index files an item under: label keys, each with the values that it may have.
Terms = Mapping[str, Collection[str]]


class Operator(StrEnum):
    EQUALS = "="  # an entry of matchLabels
    IN = "In"
    NOT_IN = "NotIn"
    EXISTS = "Exists"
    DOES_NOT_EXIST = "DoesNotExist"


_WITH_A_VALUE = (Operator.EQUALS, Operator.IN)


class Requirement(Struct, frozen=True, gc=False):
    key: str
    operator: Operator
    values: tuple[str, ...] = ()

    @property
    def requires_a_value(self) -> bool:
        return self.operator in _WITH_A_VALUE

    def matches(self, labels: Labels) -> bool:
        if self.operator in _WITH_A_VALUE:
            return labels.get(self.key) in self.values
        if self.operator is Operator.NOT_IN:
            return labels.get(self.key) not in self.values
        return (self.key in labels) == (self.operator is Operator.EXISTS)

    def __str__(self) -> str:
        if self.operator is Operator.EQUALS:
            return f"{self.key}={self.values[0]}"
        if self.operator is Operator.EXISTS:
            return self.key
        if self.operator is Operator.DOES_NOT_EXIST:
            return f"!{self.key}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


class Selector(Struct, frozen=True, gc=False, cache_hash=True):
    """Requirements, ANDed. With none it selects every pod; "no selector" is `None`."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def of(cls, labels: Labels, *expressions: Requirement) -> "Selector":
        equalities = (Requirement(key, Operator.EQUALS, (labels[key],)) for key in sorted(labels))
        return cls((*equalities, *expressions))

    def plus(self, *requirements: Requirement) -> "Selector":
        return shared_selector(tuple(dict.fromkeys((*self.requirements, *requirements))))

    def narrowed_by(self, term: Requirement) -> "Selector":
        """As `plus`, but a NotIn adds its values to an earlier one on the same key."""
        if term.operator is not Operator.NOT_IN:
            return self.plus(term)
        alike = (exclusion for exclusion in self.exclusions() if exclusion.key == term.key)
        if (earlier := next(alike, None)) is None:
            return self.plus(term)
        values = tuple(dict.fromkeys((*earlier.values, *term.values)))
        merged = Requirement(term.key, term.operator, values)
        requirements = (merged if other is earlier else other for other in self.requirements)
        return Selector(tuple(requirements))

    def matches(self, labels: Labels) -> bool:
        # This is the hottest loop of all, and `all` over a generator takes twice as long.
        for requirement in self.requirements:
            if not requirement.matches(labels):
                return False
        return True

    def required_labels(self) -> dict[str, tuple[str, ...]]:
        return {
            requirement.key: requirement.values
            for requirement in self.requirements
            if requirement.operator in _WITH_A_VALUE
        }

    def check_size(self) -> None:
        values = [value for requirement in self.requirements for value in requirement.values]
        limits.check_selector([requirement.key for requirement in self.requirements], values)

    def exclusions(self) -> list[Requirement]:
        return [
            requirement
            for requirement in self.requirements
            if requirement.operator is Operator.NOT_IN
        ]

    def sample(self) -> dict[str, str]:
        """The fewest labels that a selected pod can have."""
        present = {
            requirement.key: ""
            for requirement in self.requirements
            if requirement.operator is Operator.EXISTS
        }
        required = self.required_labels()
        return present | {key: values[0] for key, values in required.items() if values}

    def same_as(self, other: "Selector") -> bool:
        """Equal but for order and for `k=v` against `k in (v)`."""
        return self == other or self._meaning() == other._meaning()

    def narrows(self, other: "Selector") -> bool:
        """Whether this may leave out a pod that `other` selects."""
        return not self._meaning() <= other._meaning()

    def agrees_with(self, other: "Selector") -> bool:
        """Whether no label that both require tells them apart."""
        theirs = other.required_labels()
        return all(
            key not in theirs or not set(values).isdisjoint(theirs[key])
            for key, values in self.required_labels().items()
        )

    def _meaning(self) -> set[tuple[str, Operator, frozenset[str]]]:
        """The requirements, in a form that is the same however they were written."""
        meaning: set[tuple[str, Operator, frozenset[str]]] = set()
        for requirement in self.requirements:
            if requirement.operator is Operator.NOT_IN:
                # One NotIn with two values means the same as two with one each.
                for value in requirement.values:
                    meaning.add((requirement.key, Operator.NOT_IN, frozenset([value])))
            else:
                operator = Operator.IN if requirement.requires_a_value else requirement.operator
                meaning.add((requirement.key, operator, frozenset(requirement.values)))
        return meaning

    def to_json(self) -> dict[str, Any]:
        body: dict[str, Any] = {}
        for requirement in self.requirements:
            if requirement.operator is Operator.EQUALS:
                body.setdefault("matchLabels", {})[requirement.key] = requirement.values[0]
            else:
                values = {"values": list(requirement.values)} if requirement.values else {}
                expression = {
                    "key": requirement.key,
                    "operator": requirement.operator.value,
                    **values,
                }
                body.setdefault("matchExpressions", []).append(expression)
        return body

    def __str__(self) -> str:
        """The `labelSelector` query syntax."""
        return ",".join(map(str, self.requirements))


# A PDB that we have just written is decoded with the selector that we asked for: one copy will do.
shared_selector = lru_cache(maxsize=256)(Selector)
