"""Surge: starting a lone replica's replacement before the pod is evicted."""
