"""The entries of a rehearsal's report. Their fields are the keys of the JSON."""

import shlex
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from pdbctl.check.codes import Code
from pdbctl.check.findings import Command, Finding
from pdbctl.platforms.rows import Ending
from pdbctl.rehearsal.upgrade import Upgrade

Certainty = Literal["will", "may"]  # in every trial, or in some


class Entry(Struct, frozen=True):
    """A block, a pod that is left pending, or a notice."""

    certainty: Certainty
    pool: str
    nodes: list[str]
    namespace: str
    workloads: list[str]
    pdbs: list[str]
    code: Code
    then: Ending | None  # what becomes of the drain, if this blocks it
    message: str
    fix: str
    commands: list[str]
    alternative_commands: list[str]  # those among them that carry out the fix's alternative


class Dark(Struct, frozen=True):
    """An outage: a workload that is left with no ready pod."""

    certainty: Certainty
    pool: str
    namespace: str
    workload: str
    stranded: bool
    seconds: int | None  # None if it is still down after the last node
    message: str
    fix: str


class EntryMaker(NamedTuple):
    """Turns findings into the entries of one pool."""

    upgrade: Upgrade
    kubectl: Sequence[str]  # the start of each command, with the flags that reach the cluster

    def entry(
        self,
        finding: Finding,
        nodes: Iterable[str],
        certainty: Certainty = "will",
        then: Ending | None = None,
    ) -> Entry:
        def in_full(commands: Iterable[Command]) -> list[str]:
            return [shlex.join(finding.in_full(self.kubectl, command)) for command in commands]

        existing_nodes = set(nodes).intersection(self.upgrade.nodes)  # An extra node has no name.
        return Entry(
            certainty=certainty,
            pool=self.upgrade.pool.name,
            nodes=sorted(existing_nodes),
            namespace=finding.namespace,
            workloads=list(finding.workloads),
            pdbs=list(finding.pdbs),
            code=finding.code,
            then=then,
            message=finding.message,
            fix=finding.fix,
            commands=in_full(finding.commands),
            alternative_commands=in_full(finding.alternative_commands),
        )

    def block(self, finding: Finding, nodes: set[str], certainty: Certainty = "will") -> Entry:
        """An entry for a finding that blocks a drain, with the platform's ending for that drain."""
        return self.entry(finding, nodes, certainty, self.upgrade.ending_on(min(nodes)))
