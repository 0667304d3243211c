# What 0.2.0's chart published, with the values that its manual starts from.
apiVersion: v1
kind: ConfigMap
metadata: {name: pdbctl}
data:
  config.toml: |
    # For `pdbctl plan` and `pdbctl check`. The controller does not read this.
    webhook_address = ":10250"
    exclude_namespaces = ["kube-*"]
    non_ready_ttl = "30m"

    [[rules]]
    max_unavailable = 1
    name = "critical"
    non_ready_ttl = "0s"
    selector = "tier=critical"

    [[rules]]
    kinds = ["StatefulSet"]
    max_unavailable = 1
    name = "quorums"
    non_ready_ttl = "0s"

    [[rules]]
    max_unavailable = "25%"
    min_replicas = 8
    name = "large"

    [[rules]]
    kinds = ["Deployment"]
    name = "stateless"
    selector = "!singleton"
    surge = true
