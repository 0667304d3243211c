"""Applying one rule to one subject, within a limit on the work that it may take."""

from collections.abc import Callable
from typing import TypeVarTuple

from msgspec.structs import replace

from pdbctl.check.facts import Facts
from pdbctl.check.findings import Finding
from pdbctl.model.limits import TooComplexError

Subject = TypeVarTuple("Subject")


class NotCheckedError(Exception):
    """Nothing can be said about a namespace. The message says why."""


def apply(
    rule: Callable[[Facts, *Subject], Finding | None],
    facts: Facts,
    *about: *Subject,
    pod_groups: int = 1,
) -> list[Finding]:
    """The rule's finding, if any. A subject with more `pod_groups` is allowed more work."""
    try:
        with facts.view.limit.afresh_for(pod_groups):
            finding = rule(facts, *about)
    except TooComplexError as error:
        raise NotCheckedError(f"for some PDB, {error}") from None
    return [with_context(facts, finding)] if finding else []


def with_context(facts: Facts, finding: Finding) -> Finding:
    """Adds what no rule need say: the namespace, and who manages the finding's PDBs."""
    managers = [manager for manager in map(facts.manager_of, finding.pdbs) if manager]
    # An operator may hold its PDB shut on purpose, so nothing is offered to paste.
    is_an_operators = len(finding.pdbs) == 1 and facts.is_an_operators(finding.pdbs[0])
    return replace(
        finding,
        namespace=facts.namespace,
        managed_by=", ".join(dict.fromkeys(manager.name for manager in managers)) or None,
        commands=() if is_an_operators else finding.commands,
    )
