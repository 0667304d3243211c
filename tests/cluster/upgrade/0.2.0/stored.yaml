# What release 0.2.0 wrote for workloads.yaml, with --copy-labels=team, before it was killed.
# The pod of `follower` had been given the label role=leader.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: blue-pdb-controller
  labels: {app.kubernetes.io/managed-by: pdbctl}
  annotations: {pdbctl/managed-name: blue-pdb-controller, pdbctl/workload: Deployment/blue}
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: blue, uid: 96874a9b-e25f-4493-8bbd-d3e41ac415fe}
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
  - {apiVersion: apps/v1, kind: Deployment, name: canary, uid: 28f6effa-a8b5-4b68-b989-ab9fb771a8f4}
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
  - {apiVersion: apps/v1, kind: Deployment, name: large, uid: ab04adfd-b597-4a2d-9cff-1c285bbbc7c9}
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
  name: leader-pdb-controller
  labels: {app.kubernetes.io/managed-by: pdbctl}
  annotations: {pdbctl/kept-out: app=follower, pdbctl/managed-name: leader-pdb-controller, pdbctl/workload: Deployment/leader}
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: leader, uid: a2666b46-c846-4040-9fab-068afee019b3}
spec:
  selector:
    matchLabels: {role: leader}
    matchExpressions:
    - {key: pod-template-hash, operator: Exists}
    - key: app
      operator: NotIn
      values: [follower]
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sick-pdb-controller
  labels: {app.kubernetes.io/managed-by: pdbctl}
  annotations: {pdbctl/managed-name: sick-pdb-controller, pdbctl/non-ready-since: '2026-12-29T14:09:50Z',
    pdbctl/workload: Deployment/sick}
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: sick, uid: 8c16e2e1-90a1-4f77-9b07-236e96776800}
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
  annotations: {pdbctl/copied-labels: team, pdbctl/managed-name: web-pdb-controller, pdbctl/workload: Deployment/web}
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: web, uid: a8770cf9-e6ef-4382-b84e-1d6fcae7ce05}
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
  - {apiVersion: apps/v1, kind: StatefulSet, name: web, uid: 85ca8bb5-37e7-4c35-96e7-4d5e74059609}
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
spec: {holderIdentity: pdbctl-5d9f7c8b6-x2x7k_7e05474d, leaseDurationSeconds: 15, acquireTime: '2026-12-29T14:09:50.131852Z',
  renewTime: '2026-12-29T14:09:50.131852Z', leaseTransitions: 0}
