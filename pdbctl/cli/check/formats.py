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
from pdbctl.cli.check.report import Report, subject
from pdbctl.logs import printable

_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_CONSEQUENCES = {
    Severity.PERMANENT: "A drain is blocked, and waiting will not help.",
    Severity.TEMPORARY: "A drain is blocked, and waiting may help.",
    Severity.WARNING: "No drain is blocked just now, but this is likely a mistake.",
    Severity.NOTICE: "It is worth knowing before a drain.",
}
_SARIF_LEVELS = dict(zip(Severity, ("error", "error", "warning", "note"), strict=True))


def json(report: Report) -> None:
    records = [
        (each.severity is Severity.NOTICE, _record(report, each)) for each in report.findings
    ]
    document: dict[str, object] = {
        "findings": [record for is_notice, record in records if not is_notice],
        "notices": [record for is_notice, record in records if is_notice],
    }
    if report.node:
        document["paced"] = msgspec.to_builtins(report.paced)
    if report.settings_from:
        document["settings_from"] = report.settings_from
    if report.not_checked:
        document["not_checked"] = report.not_checked
    terminal.print_json(
        document | {"skipped": report.skipped, "waived": report.waived, "notes": report.notes}
    )


def sarif(report: Report) -> None:
    codes = sorted({each.code for each in report.findings}, key=lambda code: code.rank)
    rules = list(map(_sarif_rule, codes))
    results = [
        {
            "ruleId": each.code,
            "level": _SARIF_LEVELS[each.severity],
            "message": {"text": _no_links(f"{each.message} {each.fix}")},
            "locations": [_sarif_location(report, each)],
        }
        for each in report.findings
    ]
    told = [{"message": {"text": _no_links(each)}} for each in _left_out(report)]
    run = {
        "tool": {"driver": {"name": "pdbctl", "version": __version__, "rules": rules}},
        "invocations": [
            {"executionSuccessful": not report.not_checked, "toolExecutionNotifications": told}
        ],
        "results": results,
    }
    terminal.print_json({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]})


def junit(report: Report) -> None:
    """A finding below `--fail-on` is a skipped test, so the suite fails when the command does."""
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
    for each in report.findings:
        name, place = f"{each.code} {', '.join(subject(each))}", report.place(each)
        case = _element(
            suite,
            "testcase",
            classname=each.namespace,
            name=name,
            **place._asdict() if place else {},
        )
        outcome = _element(
            case, "failure" if report.fails(each) else "skipped", message=each.message
        )
        outcome.text = printable(each.fix)
    for gap in report.not_checked:
        _element(
            _element(suite, "testcase", classname="pdbctl", name=gap),
            "error",
            message="not checked",
        )
    if not (report.findings or report.not_checked):
        _element(suite, "testcase", classname="pdbctl", name=report.all_clear)
    _element(suite, "system-out").text = "\n".join(map(printable, _left_out(report)))
    ElementTree.indent(suites)
    sys.stdout.write(ElementTree.tostring(suites, "us-ascii", xml_declaration=True).decode() + "\n")


def _record(report: Report, finding: Finding) -> dict[str, Any]:
    commands, place = list(map(shlex.join, report.commands(finding))), report.place(finding)
    more = f" This is the first of {len(commands)} commands." * (len(commands) > 1)
    fields = ("code", "severity", "namespace", "pdbs", "workloads", "pods", "message")
    return {
        **{name: getattr(finding, name) for name in fields},
        "fix": finding.fix + (f"{more} Run: {commands[0]}" if commands else ""),
        "commands": commands,
        "managed_by": finding.managed_by,
        **(place._asdict() if place else {}),
    }


def _no_links(text: str) -> str:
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


def _sarif_location(report: Report, finding: Finding) -> dict[str, Any]:
    """GitHub drops a result with no file, so an object in a cluster gets its name for a path."""
    names = [f"{finding.namespace}/{each}" for each in subject(finding)]
    file, line = report.place(finding) or (names[0], 1)
    return {
        "logicalLocations": [{"fullyQualifiedName": each} for each in names],
        "physicalLocation": {
            "artifactLocation": {"uri": quote(file, errors="surrogateescape")},
            "region": {"startLine": line},
        },
    }


def _left_out(report: Report) -> list[str]:
    skipped = [f"skipped {count} {kind}" for kind, count in sorted(report.skipped.items())]
    return [*report.notes, *skipped, *(f"not checked: {each}" for each in report.not_checked)]


def _element(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    """Control characters are spelt out, since XML has no way to hold them."""
    return ElementTree.SubElement(
        parent, tag, {key: printable(str(it)) for key, it in attributes.items()}
    )
