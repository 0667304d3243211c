"""Telling of drains that are stuck."""
