"""The chart's alerts and dashboard, as promtool reads them."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from pdbctl.controller.metrics import Metrics, QueueMetrics

THIS = 'job="pdbctl",namespace="ops"'
SHOP = f'{THIS},exported_namespace="shop",pdb="db"'
CART = f'{THIS},exported_namespace="shop",workload="cart"'
BLOCKING = f"pdbctl_budget_blocking{{{SHOP}}}"
PINNED = f'pdbctl_pinned_nodes{{{SHOP},workload="StatefulSet/db",code="NoHeadroom"}}'
PINNED_BY_A_NODE = f'pdbctl_pinned_nodes{{{THIS},code="Pinned"}}'
HEALTHY = {
    f"pdbctl_leader{{{THIS}}}": "1x80",
    f'pdbctl_writes_total{{{THIS},result="error"}}': "5x80",
    f"pdbctl_surge_failing{{{CART}}}": "1x30 stale",
    f"pdbctl_webhook_reachable{{{THIS}}}": "1x66 0x14",
    f"pdbctl_dark_workloads{{{THIS}}}": "0x66 1x14",
    # Each is over too soon, though one or the other is there all the time.
    PINNED: "3x35 stale",
    PINNED_BY_A_NODE: "_x30 1x50",
    BLOCKING: "1x35 stale",
    f'pdbctl_budget_blocking{{{THIS},exported_namespace="shop",pdb="web"}}': "_x30 1x50",
    f'pdbctl_drain_blocked_seconds{{{SHOP},node="n"}}': "_x68 0+60x9",
}
TROUBLES = [
    (None, None, None, None),
    ("PdbctlNoLeader", f"pdbctl_leader{{{THIS}}}", "0x80", ""),
    ("PdbctlWritesFailing", f'pdbctl_writes_total{{{THIS},result="error"}}', "0+1x80", ""),
    ("PdbctlSurgeFailing", f"pdbctl_surge_failing{{{CART}}}", "_x60 1x20", ',workload="cart"'),
    ("PdbctlWorkloadDark", f"pdbctl_dark_workloads{{{THIS}}}", "0x60 1x20", ""),
    ("PdbctlWebhookUnreachable", f"pdbctl_webhook_reachable{{{THIS}}}", "0x80", ""),
    (
        "PdbctlDrainBlocked",
        f'pdbctl_drain_blocked_seconds{{{SHOP},node="n"}}',
        "_x60 0+60x20",
        ',pdb="db",node="n"',
    ),
]
WHERE_NODES_ARE_WATCHED = [
    # The number of nodes changes, and the alert's clock runs on.
    (
        "PdbctlNodesPinned",
        PINNED,
        "3x40 2x40",
        ',pdb="db",workload="StatefulSet/db",code="NoHeadroom"',
    ),
    ("PdbctlNodesPinned", PINNED_BY_A_NODE, "1x80", ',code="Pinned",namespace="ops"'),
    (None, BLOCKING, "1x80", None),
]
WHERE_THEY_ARE_NOT = [("PdbctlBudgetBlocking", BLOCKING, "1x80", ',pdb="db"')]


@pytest.fixture
def accepts(promtool, tmp_path):
    def accepts(*command, **files):
        for name, content in files.items():
            (tmp_path / name).write_text(json.dumps(content))
        done = subprocess.run([promtool, *command], cwd=tmp_path, text=True, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return accepts


@pytest.mark.parametrize(
    ("settings", "own_troubles"),
    [
        ({}, WHERE_NODES_ARE_WATCHED),
        ({"watch_drains": False}, WHERE_THEY_ARE_NOT),
        ({"namespaced": True, "namespaces": ["shop"]}, WHERE_THEY_ARE_NOT),
    ],
)
def test_each_alert_fires_for_its_own_trouble_and_names_it(render, accepts, settings, own_troubles):
    rendered = render(settings=settings, metrics={"prometheusRule": {"enabled": True}})
    rules = rendered["PrometheusRule"]["spec"]
    troubles = TROUBLES + own_troubles
    alerts = {rule["alert"] for rule in rules["groups"][0]["rules"]}
    assert alerts == {alert for alert, *_ in troubles if alert}

    def scenario(alert, name, values, labels):
        series = HEALTHY | ({name: values} if name else {})
        if labels and "exported_namespace" in name:
            labels += ',namespace="shop"'
        named = f'{{alertname="{alert}"{labels}}}'
        query = {
            "expr": 'count without (alertstate, severity) (ALERTS{alertstate="firing"})',
            "eval_time": "70m",
            "exp_samples": [{"labels": named, "value": 1}] if alert else [],
        }
        inputs = [{"series": name, "values": values} for name, values in series.items()]
        return {"interval": "1m", "input_series": inputs, "promql_expr_test": [query]}

    cases = {"rule_files": ["rules"], "tests": [scenario(*trouble) for trouble in troubles]}
    accepts("test", "rules", "cases", rules=rules, cases=cases)
    for rule in rules["groups"][0]["rules"]:
        page, anchor = rule["annotations"]["runbook_url"].split("#")
        assert anchor == rule["alert"].lower()
        assert f"## {rule['alert']}\n" in (Path(__file__).parents[2] / page).read_text()


def test_the_dashboards_queries_parse_and_name_only_exported_metrics(render, accepts):
    assert "ConfigMap" not in render(publishSettings=False)
    rendered = render(publishSettings=False, metrics={"dashboard": {"enabled": True}})["ConfigMap"]
    assert rendered["metadata"]["labels"]["grafana_dashboard"] == "1"
    panels = json.loads(rendered["data"]["pdbctl.json"])["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    assert any("pdbctl_pinned_nodes" in query for query in queries)
    rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
    accepts("check", "rules", "rules", rules={"groups": [{"name": "all", "rules": rules}]})
    QueueMetrics(metrics := Metrics(), "loop")
    exported = {
        f"{family.name}_total" if family.type == "counter" else family.name
        for family in metrics.registry.collect()
    }
    # macOS has no process metrics.
    exported |= {"process_resident_memory_bytes", "pdbctl_drain_duration_seconds_bucket"}
    for query in queries:
        assert set() < set(re.findall(r"(\w+)\{", query)) <= exported
