apiVersion: v2
name: pdbctl
description: A PodDisruptionBudget for every replicated workload, never in the way of a drain
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
