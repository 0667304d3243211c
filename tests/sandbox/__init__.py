"""A real control plane on loopback, with a simulated kubelet. Shared by tests and demos."""
