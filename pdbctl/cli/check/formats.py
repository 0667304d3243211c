"""`check`'s report for programs: JSON, SARIF and JUnit."""

import re
import shlex
import sys
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

import msgspec

from pdbctl import __version__
from pdbctl.check.codes import Code, Severity
from pdbctl.check.findings import Finding
from pdbctl.cli import terminal
from pdbctl.cli.check.report import CheckReport, subject
from pdbctl.logs import printable

_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_CONSEQUENCES = {
    Severity.PERMANENT: "A drain is blocked, and waiting will not help.",
    Severity.TEMPORARY: "A drain is blocked, and waiting may help.",
    Severity.WARNING: "No drain is blocked just now, but this is likely a mistake.",
    Severity.NOTICE: "It is worth knowing before a drain.",
}
_SARIF_LEVELS = {
    Severity.PERMANENT: "error",
    Severity.TEMPORARY: "error",
    Severity.WARNING: "warning",
    Severity.NOTICE: "note",
}


def json(report: CheckReport) -> None:
    findings = [finding for finding in report.findings if finding.severity is not Severity.NOTICE]
    notices = [finding for finding in report.findings if finding.severity is Severity.NOTICE]
    document: dict[str, object] = {
        "findings": [_record(report, finding) for finding in findings],
        "notices": [_record(report, notice) for notice in notices],
    }
    if report.node:
        document["paced"] = msgspec.to_builtins(report.paced)
    if report.settings_from:
        document["settings_from"] = report.settings_from
    if report.not_checked:
        document["not_checked"] = report.not_checked
    document |= {"skipped": report.skipped, "waived": report.waived, "notes": report.notes}
    terminal.print_json(document)


def sarif(report: CheckReport) -> None:
    codes = sorted({finding.code for finding in report.findings}, key=lambda code: code.rank)
    rules = [_sarif_rule(code) for code in codes]
    results = [
        {
            "ruleId": finding.code,
            "level": _SARIF_LEVELS[finding.severity],
            "message": {"text": _no_links(f"{finding.message} {finding.fix}")},
            "locations": [_sarif_location(report, finding)],
        }
        for finding in report.findings
    ]
    notifications = [{"message": {"text": _no_links(line)}} for line in _left_out(report)]
    invocation = {
        "executionSuccessful": not report.not_checked,
        "toolExecutionNotifications": notifications,
    }
    run = {
        "tool": {"driver": {"name": "pdbctl", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "results": results,
    }
    terminal.print_json({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]})


def junit(report: CheckReport) -> None:
    """Prints JUnit XML, in which a finding milder than `--fail-on` is a skipped test."""
    failures = sum(map(report.fails, report.findings))
    tests = max(len(report.findings) + len(report.not_checked), 1)
    counts = {
        "tests": tests,
        "failures": failures,
        "errors": len(report.not_checked),
        "skipped": len(report.findings) - failures,
    }
    suites = ElementTree.Element("testsuites")
    suite = _element(suites, "testsuite", name="pdbctl check", **counts)
    for finding in report.findings:
        _add_test_case(suite, report, finding)
    for gap in report.not_checked:
        case = _element(suite, "testcase", classname="pdbctl", name=gap)
        _element(case, "error", message="not checked")
    if not (report.findings or report.not_checked):
        _element(suite, "testcase", classname="pdbctl", name=report.all_clear)
    _element(suite, "system-out").text = "\n".join(map(printable, _left_out(report)))
    ElementTree.indent(suites)
    sys.stdout.write(ElementTree.tostring(suites, "us-ascii", xml_declaration=True).decode() + "\n")


def _add_test_case(suite: ElementTree.Element, report: CheckReport, finding: Finding) -> None:
    name = f"{finding.code} {', '.join(_subject(report, finding))}"
    place = _file_and_line(report, finding)
    case = _element(suite, "testcase", classname=finding.namespace or "pdbctl", name=name, **place)
    tag = "failure" if report.fails(finding) else "skipped"
    _element(case, tag, message=finding.message).text = printable(finding.fix)


def _subject(report: CheckReport, finding: Finding) -> list[str]:
    """What the finding is about, as kind/name. With no namespace, that is the node itself."""
    return subject(finding) if finding.namespace else [f"node/{report.node}"]


def _record(report: CheckReport, finding: Finding) -> dict[str, Any]:
    commands = [shlex.join(words) for words in report.commands(finding)]
    fix = finding.fix
    if len(commands) > 1:
        fix += f" This is the first of {len(commands)} commands."
    if commands:
        fix += f" Run: {commands[0]}"
    return {
        "code": finding.code,
        "severity": finding.severity,
        "namespace": finding.namespace,
        "pdbs": finding.pdbs,
        "workloads": finding.workloads,
        "pods": finding.pods,
        "message": finding.message,
        "fix": fix,
        "commands": commands,
        "managed_by": finding.managed_by,
        **_file_and_line(report, finding),
    }


def _file_and_line(report: CheckReport, finding: Finding) -> dict[str, Any]:
    place = report.place(finding)
    return {"file": place.file, "line": place.line} if place else {}


def _no_links(text: str) -> str:
    """Escapes brackets and backslashes, since SARIF reads `[a](b)` in a message as a link."""
    return re.sub(r"[][\\]", r"\\\g<0>", text)


def _sarif_rule(code: Code) -> dict[str, Any]:
    meaning = f"{code.help}. {_CONSEQUENCES[code.severity]}"
    advice = f"Each result gives its own fix. To waive them, pass `--ignore {code}`."
    return {
        "id": code,
        "name": code,
        "shortDescription": {"text": code.help},
        "fullDescription": {"text": meaning},
        "help": {"text": f"{meaning} {advice}"},
        "defaultConfiguration": {"level": _SARIF_LEVELS[code.severity]},
    }


def _sarif_location(report: CheckReport, finding: Finding) -> dict[str, Any]:
    """The finding's file and line.

    GitHub drops a result with no file, so an object in a cluster gets its name for a path.
    """
    names = _subject(report, finding)
    if finding.namespace:
        names = [f"{finding.namespace}/{name}" for name in names]
    file, line = report.place(finding) or (names[0], 1)
    return {
        "logicalLocations": [{"fullyQualifiedName": name} for name in names],
        "physicalLocation": {
            "artifactLocation": {"uri": quote(file, errors="surrogateescape")},
            "region": {"startLine": line},
        },
    }


def _left_out(report: CheckReport) -> list[str]:
    skipped = [f"skipped {count} {kind}" for kind, count in sorted(report.skipped.items())]
    return [*report.notes, *skipped, *(f"not checked: {gap}" for gap in report.not_checked)]


def _element(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    """Adds a child element. Control characters are spelt out, since XML cannot hold them."""
    texts = {key: printable(str(value)) for key, value in attributes.items()}
    return ElementTree.SubElement(parent, tag, texts)
