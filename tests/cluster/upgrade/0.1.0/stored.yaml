# What release 0.1.0 wrote for workloads.yaml, with --copy-labels=team, before it was killed.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: blue-pdb-controller
  labels: {app.kubernetes.io/managed-by: pdbctl}
  annotations: {pdbctl/managed-name: blue-pdb-controller, pdbctl/workload: Deployment/blue}
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: blue, uid: 2f11df87-a78c-4474-bdc0-21e893c6721d}
spec:
  selector:
    matchLabels: {app: twin}
    matchExpressions:
    - {key: pod-template-hash, operator: Exists}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: canary-pdb-controller
  labels: {app.kubernetes.io/managed-by: pdbctl}
  annotations: {pdbctl/managed-name: canary-pdb-controller, pdbctl/workload: Deployment/canary}
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: canary, uid: 45f39e07-046e-45f2-93db-9bd8d4d0b837}
spec:
  selector:
    matchLabels: {app: web, track: canary}
    matchExpressions:
    - {key: pod-template-hash, operator: Exists}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: large-pdb-controller
  labels: {app.kubernetes.io/managed-by: pdbctl}
  annotations: {pdbctl/managed-name: large-pdb-controller, pdbctl/workload: Deployment/large}
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: large, uid: 62dfcd2c-7a62-4617-8ef1-5479e1f39c4d}
spec:
  minAvailable: 50%
  selector:
    matchLabels: {app: large}
    matchExpressions:
    - {key: pod-template-hash, operator: Exists}
  unhealthyPodEvictionPolicy: IfHealthyBudget
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sick-pdb-controller
  labels: {app.kubernetes.io/managed-by: pdbctl}
  annotations: {pdbctl/managed-name: sick-pdb-controller, pdbctl/non-ready-since: '2026-01-02T03:04:05Z',
    pdbctl/workload: Deployment/sick}
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: sick, uid: 8513b983-8749-4456-b318-7b9b34e3f3dd}
spec:
  selector:
    matchLabels: {app: sick}
    matchExpressions:
    - {key: pod-template-hash, operator: Exists}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web-pdb-controller
  labels: {app.kubernetes.io/managed-by: pdbctl, team: shop}
  annotations: {pdbctl/copied-labels: team, pdbctl/managed-name: web-pdb-controller,
    pdbctl/workload: Deployment/web}
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: web, uid: 71411113-2454-44cd-8c21-acec3fa11495}
spec:
  selector:
    matchLabels: {app: web}
    matchExpressions:
    - {key: pod-template-hash, operator: Exists}
    - key: track
      operator: NotIn
      values: [canary]
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web-statefulset-pdb-controller
  labels: {app.kubernetes.io/managed-by: pdbctl}
  annotations: {pdbctl/managed-name: web-statefulset-pdb-controller, pdbctl/workload: StatefulSet/web}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: web, uid: 560680ed-d4fe-4847-9e53-c35574315259}
spec:
  selector:
    matchLabels: {app: db}
    matchExpressions:
    - {key: statefulset.kubernetes.io/pod-name, operator: Exists}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: pdbctl}
spec: {holderIdentity: pdbctl-5d9f7c8b6-x2x7k_69ec1dc4, leaseDurationSeconds: 15,
  acquireTime: '2026-12-25T15:17:54.123859Z', renewTime: '2026-12-25T15:17:54.123859Z',
  leaseTransitions: 0}
