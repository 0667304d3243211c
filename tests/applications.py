"""Folders of whole applications, with what is known of each.

The project's own is always there. REAL_MANIFESTS may name a folder of public projects' manifests.
"""

import os
from pathlib import Path
from typing import NamedTuple


class Applications(NamedTuple):
    folder: Path
    # The PDBs that never allow an eviction, and how their pods' names start.
    blocking: dict[str, str]
    without_pods: set[str]  # PDBs
    by_reference: str  # a Rollout with a workloadRef
    with_a_peers_pdb: set[tuple[str, str]]  # workloads for a test to give one


OWN = Applications(
    Path(__file__).with_name("samples"),
    blocking={"gateway": "gateway", "search": "search", "ledger": "ledger"},
    without_pods={"queue"},
    by_reference="reviews",
    with_a_peers_pdb={("Deployment", "storefront"), ("Rollout", "checkout")},
)
APPLICATIONS = {"own": OWN}
if public := os.environ.get("REAL_MANIFESTS"):
    APPLICATIONS["public"] = Applications(
        Path(public).absolute(),
        blocking={
            "cockroachdb-budget": "cockroachdb",
            "activator-pdb": "activator",
            "webhook-pdb": "webhook",
        },
        without_pods={"alertmanager-main", "prometheus-k8s"},
        by_reference="rollout-ref-deployment",
        with_a_peers_pdb={("Deployment", "argocd-server"), ("Rollout", "rollout-canary")},
    )
