apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: checkout}
spec:
  replicas: 4
  strategy:
    canary:
      steps: [{setWeight: 25}, {pause: {}}]
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
    spec:
      containers: [{name: main, image: example/checkout:7}]
---
# It takes its selector and its template from the Deployment below.
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: reviews}
spec:
  replicas: 3
  workloadRef: {apiVersion: apps/v1, kind: Deployment, name: reviews}
  strategy:
    blueGreen: {activeService: reviews}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reviews}
spec:
  replicas: 0
  selector:
    matchLabels: {app: reviews}
  template:
    metadata:
      labels: {app: reviews}
    spec:
      containers: [{name: main, image: example/reviews:1}]
