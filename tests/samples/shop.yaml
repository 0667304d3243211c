# An application as charts and operators really ship them, with three PDBs that block a drain.
apiVersion: v1
kind: Service
metadata: {name: storefront}
spec:
  selector: {app.kubernetes.io/name: storefront}
  ports: [{port: 80, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
  labels: &storefront
    app.kubernetes.io/name: storefront
    app.kubernetes.io/part-of: shop
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: storefront}
  template:
    metadata:
      labels: *storefront
    spec:
      containers:
        - name: main
          image: example/storefront:1.4
          ports: [{name: http, containerPort: 8080}]
---
# A lone replica by default: it states none.
apiVersion: apps/v1
kind: Deployment
metadata: {name: mailer}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: mailer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mailer, app.kubernetes.io/part-of: shop}
    spec:
      containers: [{name: main, image: example/mailer:2}]
---
# Its autoscaler goes down to one, where 80% is all of it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway}
spec:
  selector:
    matchLabels: {app: gateway, role: edge}
  template:
    metadata:
      labels: {app: gateway, role: edge}
    spec:
      containers: [{name: main, image: example/gateway:3}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: gateway}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: gateway}
  minReplicas: 1
  maxReplicas: 20
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: gateway}
spec:
  minAvailable: 80%
  selector:
    matchLabels: {app: gateway}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: search}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      containers: [{name: main, image: example/search:8}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: search}
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: search}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ledger}
spec:
  serviceName: ledger
  replicas: 3
  selector:
    matchLabels: {app: ledger}
  template:
    metadata:
      labels: {app: ledger}
    spec:
      containers:
        - name: main
          image: example/ledger:5
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
---
# Meant as "two of three", but 67% of three rounds up to all.
apiVersion: policy/v1beta1
kind: PodDisruptionBudget
metadata: {name: ledger}
spec:
  minAvailable: 67%
  selector:
    matchLabels: {app: ledger}
---
# An operator makes its pods, from a resource that is not here.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: queue}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: queue}
---
