"""Surge: detaching a pod from its ReplicaSet, so that it serves on while its replacement starts."""
