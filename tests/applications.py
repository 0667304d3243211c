"""Folders of whole applications, with what is known of each.

The project's own is always there. REAL_MANIFESTS may name a folder of public projects' manifests.
It has a folder for each, with the workloads and PDBs of these repositories (all Apache-2.0):

    argo-cd              argoproj/argo-cd at 37ee009, its namespace-install.yaml for HA
    argo-rollouts        argoproj/argo-rollouts at 9f8d111, its CRD and four examples
    istio-samples        istio/istio at 86c9f01: bookinfo, helloworld and tcp-echo
    k8s-examples         kubernetes/examples at 279e8e4: cassandra, cockroachdb and guestbook
    knative-serving      knative/serving at 98e5ef9, its core deployments
    kube-prometheus      prometheus-operator/kube-prometheus at 4d719f1
    microservices-demo   GoogleCloudPlatform/microservices-demo at 34ffea9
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
