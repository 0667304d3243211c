"""`check`'s report for people. What needs action comes first, and notices are grouped."""

from itertools import groupby

from msgspec.structs import replace

from pdbctl.check import advice
from pdbctl.check.codes import Code, Severity
from pdbctl.check.findings import Finding
from pdbctl.cli import inputs, items, terminal
from pdbctl.cli.check.report import CheckReport, subject
from pdbctl.cli.items import Item, Urgency
from pdbctl.cli.repeats import Repeats
from pdbctl.model.values import counted

_HEADINGS = ("SEVERITY", "CODE", "NAMESPACE", "ABOUT", "BLOCKED")
# On a narrow page, the severity and the count are left out. They are said again below the table.
_ESSENTIAL_COLUMNS = slice(1, 4)
_STYLES = {
    Severity.PERMANENT: "red",
    Severity.TEMPORARY: "yellow",
    Severity.WARNING: "blue",
    Severity.NOTICE: "dim",
}
_WAITING = {Severity.PERMANENT: " Waiting will not help.", Severity.TEMPORARY: " Waiting may help."}
# Often many and all alike, so each code gets a paragraph and no rows.
_GROUPED = (Code.UNPROTECTED, *(code for code in Code if code.severity is Severity.NOTICE))
_SAID_IN_FULL = (Code.SURGING, Code.LONG_GRACE)  # their messages have a time in them
_NOT_ABOUT_ONE_POD = (Code.UNPROTECTED, Code.GOES_DARK, Code.PROTECTS_NOTHING)
_MOST_NAMED = 12


def show(report: CheckReport) -> None:
    listed = [finding for finding in report.findings if not _is_grouped(finding)]
    with terminal.Page() as page:
        repeats = Repeats(page)
        if listed:
            rows = list(map(_row, listed))
            columns = slice(None) if page.fits([_HEADINGS, *rows]) else _ESSENTIAL_COLUMNS
            page.table(_HEADINGS[columns], [row[columns] for row in rows])
        for finding in listed:
            items.show(page, repeats, _item(report, finding))
        grouped = filter(_is_grouped, report.findings)
        for code, findings in groupby(grouped, key=lambda finding: finding.code):
            _summarise(page, repeats, code, list(findings))
        page.gap()
        for paced in report.paced:
            pace = "one" if paced.at_a_time == 1 else paced.at_a_time
            page.paragraph(
                f"pdb/{paced.pdb} in {paced.namespace} lets these {len(paced.pods)} pods "
                f"leave {pace} at a time: {', '.join(paced.pods)}",
                label="Slow: ",
            )
        if report.skipped:
            page.paragraph(inputs.describe_skipped(report.skipped), label="Skipped: ")
        page.gap()
        page.paragraph(_summary(report), style="bold")


def markdown(report: CheckReport) -> None:
    left_out = [*report.notes, *(f"not checked: {gap}" for gap in report.not_checked)]
    if report.skipped:
        left_out.append(f"skipped {inputs.describe_skipped(report.skipped)}")
    entries = (_item(report, finding) for finding in report.findings)
    items.print_as_a_checklist([_summary(report)], entries, left_out)


def _is_grouped(finding: Finding) -> bool:
    return finding.code in _GROUPED and not finding.severity.is_a_block


def _row(finding: Finding) -> list[terminal.Cell]:
    style = _STYLES[finding.severity]
    first, *others = subject(finding)
    blocked = counted(finding.pod_count, "pod") if finding.pods else "-"
    about = f"{first} +{len(others)}" if others else first
    return [(finding.severity, style), (finding.code, style), finding.namespace, about, blocked]


def _item(report: CheckReport, finding: Finding) -> Item:
    about = ", ".join(subject(finding))
    if finding.namespace:
        about += f" in {finding.namespace}"
    details = []
    if place := report.place(finding):
        details.append(("File", f"{place.file}:{place.line}"))
    waiting = "" if finding.awaits_the_scheduler else _WAITING.get(finding.severity, "")
    details.append(("Why", finding.message + waiting))
    if finding.pods:
        details.append(("Pods", ", ".join(finding.pods)))
    alternative = tuple(
        command for command in finding.commands if command in finding.alternative_commands
    )
    return Item(
        namespace=finding.namespace,
        urgency=_urgency(finding),
        title=f"{finding.code}: {about}",
        style=f"bold {_STYLES[finding.severity]}",
        subject=about,
        details=details,
        fix=finding.fix,
        commands=report.commands(finding),
        alternative_commands=report.commands(replace(finding, commands=alternative)),
    )


def _urgency(finding: Finding) -> Urgency:
    if finding.severity.is_a_block:
        return Urgency.BLOCK
    return Urgency.OUTAGE if finding.code is Code.GOES_DARK else Urgency.OTHER


def _summarise(page: terminal.Page, repeats: Repeats, code: Code, findings: list[Finding]) -> None:
    page.gap()
    page.paragraph(f"{code}: {counted(len(findings), code.severity)}", style="bold")
    if code is Code.GOES_DARK:
        page.paragraph("A drain would take the last ready pod of each of these.", label="  Why   ")
    if code in _SAID_IN_FULL:
        _show_messages(page, findings)
    for fix in dict.fromkeys(finding.fix for finding in findings):
        alike = [finding for finding in findings if finding.fix == fix]
        _show_names(page, alike)
        if fix == advice.RAISE_THE_QUOTA and code not in _SAID_IN_FULL:
            _show_messages(page, alike)  # they have the quota's own words
        first = alike[0]
        about = f"{subject(first)[0]} in {first.namespace}"
        repeats.fix(fix, subject=about, labels=("  Note  ", "  Or    "))


def _show_messages(page: terminal.Page, findings: list[Finding]) -> None:
    for finding in findings[:_MOST_NAMED]:
        page.paragraph(finding.message, label="  Why   ")


def _show_names(page: terminal.Page, findings: list[Finding]) -> None:
    by_namespace = groupby(findings[:_MOST_NAMED], key=lambda finding: finding.namespace)
    for namespace, in_namespace in by_namespace:
        names = ", ".join(_name_in_a_group(finding) for finding in in_namespace)
        page.paragraph(f"{namespace}: {names}", label="  In    ")
    unnamed = len(findings) - _MOST_NAMED
    if unnamed > 0:
        page.paragraph(f"{unnamed:,} more, which -o json lists", label="  And   ")


def _name_in_a_group(finding: Finding) -> str:
    if finding.pods and finding.code not in _NOT_ABOUT_ONE_POD:
        return f"pod/{finding.pods[0]}"
    name = subject(finding)[0]
    return f"{name} (no surge: {finding.obstacle})" if finding.obstacle else name


def _summary(report: CheckReport) -> str:
    summary = f"{report.all_clear}."
    if blocked := _count_pods(report, Severity.PERMANENT, Severity.TEMPORARY):
        where = f" on {report.node}" if report.node else ""
        for_good = _count_pods(report, Severity.PERMANENT)
        summary = (
            f"{counted(blocked, 'pod')}{where} cannot be evicted, {for_good:,} of them permanently."
        )
    elif any(finding.severity.is_a_block for finding in report.findings):
        summary = f"{report.node} is pinned, though none of its pods is blocked."
    if outages := sum(finding.code is Code.GOES_DARK for finding in report.findings):
        summary += f" {counted(outages, 'workload')} would go dark."
    for severity in (Severity.WARNING, Severity.NOTICE):
        if count := sum(finding.severity is severity for finding in report.findings):
            summary += f" {counted(count, severity)}."
    if report.waived:
        summary += f" {report.waived:,} waived."
    return summary


def _count_pods(report: CheckReport, *severities: Severity) -> int:
    """How many pods the findings of these severities name.

    A pod that its PDBs refuse may have a finding of its own too, and still counts once.
    """
    findings = [finding for finding in report.findings if finding.severity in severities]
    refused = {
        (finding.namespace, pod) for finding in findings if finding.pdbs for pod in finding.pods
    }

    def is_counted_already(finding: Finding) -> bool:
        if finding.pdbs or len(finding.pods) != 1:
            return False
        return (finding.namespace, finding.pods[0]) in refused

    return sum(finding.pod_count for finding in findings if not is_counted_already(finding))
