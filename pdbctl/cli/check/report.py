"""All that one run of `check` found, ready for any format."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from pdbctl.drain.check import DrainCheck
from pdbctl.drain.findings import Code, Finding, Paced, Severity
from pdbctl.drain.room import Room
from pdbctl.manifests.objects import Place


@dataclass
class Report:
    ignored: set[Code]
    node: str | None = None
    kubectl: list[str] | None = None  # None for files, where the fix is an edit
    settings_from: str | None = None
    fail_on: Severity | None = None
    findings: list[Finding] = field(default_factory=list)  # worst first, so notices last
    waived: int = 0
    paced: list[Paced] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: Mapping[str, int] = field(default_factory=dict)
    places: Mapping[tuple[str, str], Place] = field(default_factory=dict)

    def take(self, checks: Iterable[DrainCheck], room: Room | None = None) -> "Report":
        for check in checks:
            for finding in check.findings(room):
                if finding.code in self.ignored or check.is_waived(finding):
                    self.waived += 1
                else:
                    self.findings.append(finding)
            self.paced += check.paced()
            self.gaps += check.gaps
        self.findings.sort(
            key=lambda it: (
                it.severity.rank,
                it.code.rank,
                it.namespace,
                it.pdbs,
                it.workloads,
                it.pods,
            )
        )
        return self

    @property
    def all_clear(self) -> str:
        """What may be said if no block was found."""
        is_partial = any((self.gaps, self.skipped, self.waived, self.notes))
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
