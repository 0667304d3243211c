apiVersion: v2
name: pdbctl
description: PodDisruptionBudgets for replicated workloads, surge for lone ones, and the reason for any stuck drain
type: application
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.27.0-0"
