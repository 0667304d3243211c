"""How `pdbctl check` prints its findings."""

import shlex

import msgspec

from pdbctl.cli import terminal
from pdbctl.cli.terminal import counted
from pdbctl.drain.advice import Code, Severity
from pdbctl.drain.check import DrainCheck, Finding

_HEADINGS = ("SEVERITY", "CODE", "NAMESPACE", "ABOUT", "BLOCKED")
_STYLES = {Severity.PERMANENT: "red", Severity.TEMPORARY: "yellow", Severity.WARNING: "blue"}
_WAITING = {Severity.PERMANENT: "Waiting will not help.", Severity.TEMPORARY: "Waiting may help."}


class Report:
    def __init__(
        self, checks: list[DrainCheck], node: str | None, kubectl: list[str] | None
    ) -> None:
        self._node = node
        self._kubectl = kubectl  # None for files, where the fix is an edit
        self._paced = [paced for check in checks for paced in check.paced()]
        self._findings = [finding for check in checks for finding in check.findings()]
        self._findings.sort(key=lambda each: (each.namespace, each.pdbs, each.workloads))
        self._findings.sort(key=lambda each: list(Code).index(each.advice.code))
        self.gaps = [gap for check in checks for gap in check.gaps]

    def reaches(self, threshold: Severity) -> bool:
        return any(each.severity.rank <= threshold.rank for each in self._findings)

    def print_json(self) -> None:
        findings = [
            {
                "code": each.advice.code,
                "severity": each.severity,
                "namespace": each.namespace,
                "pdbs": each.pdbs,
                "workloads": each.workloads,
                "pods": each.pods,
                "message": each.advice.message,
                "fix": each.advice.fix + (f" Run: {shlex.join(words)}" if words else ""),
            }
            for each in self._findings
            for words in [self._command(each)]
        ]
        paced = {"paced": msgspec.to_builtins(self._paced)} if self._node else {}
        gaps = {"not_checked": self.gaps} if self.gaps else {}
        terminal.print_json({"findings": findings, **paced, **gaps})

    def print_table(self) -> None:
        with terminal.Page() as page:
            if self._findings:
                page.table(_HEADINGS, map(_row, self._findings))
            warnings = {}
            for finding in self._findings:
                if finding.pods:
                    self._print_block(page, finding)
                else:
                    warnings[finding.advice.code] = finding.advice.fix
            for code, fix in warnings.items():
                page.gap()
                page.paragraph(fix, label=f"{code}: ")
            page.gap()
            for paced in self._paced:
                pace = "one" if paced.at_a_time == 1 else paced.at_a_time
                page.paragraph(
                    f"{paced.namespace}/{paced.pdb} lets these {len(paced.pods)} pods leave {pace} "
                    f"at a time: {', '.join(paced.pods)}",
                    label="Slow: ",
                )
            page.gap()
            page.paragraph(self._summary(), style="bold")

    def _print_block(self, page: terminal.Page, finding: Finding) -> None:
        advice, severity = finding.advice, finding.severity
        page.gap()
        title = f"{advice.code}: {finding.namespace}/{', '.join(finding.pdbs)}"
        page.paragraph(title, style=f"bold {_STYLES[severity]}")
        page.paragraph(f"{advice.message} {_WAITING[severity]}", label="  Why   ")
        page.paragraph(", ".join(finding.pods), label="  Pods  ")
        page.paragraph(advice.fix, label="  Fix   ")
        if words := self._command(finding):
            page.command(words, indent=8)

    def _command(self, finding: Finding) -> list[str]:
        if not (self._kubectl and finding.advice.kubectl):
            return []
        return [*self._kubectl, "-n", finding.namespace, *finding.advice.kubectl]

    def _summary(self) -> str:
        blocked = sum(each.pod_count for each in self._findings)
        permanent = (each for each in self._findings if each.severity is Severity.PERMANENT)
        for_good = sum(each.pod_count for each in permanent)
        warnings = sum(not each.pods for each in self._findings)
        where = f" on {self._node}" if self._node else ""
        summary = f"No pod{where} {'that was checked ' * bool(self.gaps)}is blocked."
        if blocked:
            pods = counted(blocked, "pod")
            summary = f"{pods}{where} cannot be evicted, {for_good:,} of them permanently."
        return summary + (f" {counted(warnings, 'warning')}." if warnings else "")


def _row(finding: Finding) -> list[terminal.Cell]:
    severity = finding.severity
    first, *others = [f"pdb/{name}" for name in finding.pdbs] or finding.workloads
    blocked = counted(finding.pod_count, "pod") if finding.pods else "-"
    about = f"{first} +{len(others)}" if others else first
    return [(severity, _STYLES[severity]), finding.advice.code, finding.namespace, about, blocked]
