"""Kubernetes objects, selectors and values, cut down to what pdbctl reads."""
