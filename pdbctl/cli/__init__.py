"""The commands. They import the Kubernetes client late: it costs most of a second."""
