"""All that one run of `check` found, ready for any format."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pdbctl.check.codes import Severity
from pdbctl.check.findings import Finding, Paced
from pdbctl.drain.snapshot import Place


class Report(NamedTuple):
    findings: list[Finding]  # worst first, so notices last
    waived: int
    paced: list[Paced]
    not_checked: list[str]
    node: str | None = None
    fail_on: Severity | None = None
    kubectl: list[str] | None = None  # None for files, where the fix is an edit
    notes: Sequence[str] = ()
    skipped: Mapping[str, int] = {}
    places: Mapping[tuple[str, str], Place] = {}
    settings_from: str | None = None

    @property
    def all_clear(self) -> str:
        """What may be said if no block was found."""
        is_partial = any((self.not_checked, self.skipped, self.waived, self.notes))
        where = f" on {self.node}" if self.node else ""
        return f"No pod{where} {'that was checked ' * is_partial}is blocked"

    def fails(self, finding: Finding) -> bool:
        return self.fail_on is not None and finding.severity.rank <= self.fail_on.rank

    def commands(self, finding: Finding) -> list[list[str]]:
        prefix = [*(self.kubectl or ()), "-n", finding.namespace]
        return [[*prefix, *each] for each in finding.commands] if self.kubectl else []

    def place(self, finding: Finding) -> Place | None:
        """Of the object to edit: the PDB if it is in the files, or else a workload."""
        names = (*(f"PodDisruptionBudget/{name}" for name in finding.pdbs), *finding.workloads)
        keys = [(finding.namespace, name) for name in names]
        own = (key for key in self.places if key[1] == f"Namespace/{finding.namespace}")
        return next(filter(None, map(self.places.get, keys or own)), None)


def subject(finding: Finding) -> list[str]:
    named = [f"pdb/{name}" for name in finding.pdbs] or list(finding.workloads)
    return named or [f"pod/{name}" for name in finding.pods] or [f"namespace/{finding.namespace}"]
