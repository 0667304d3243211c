"""The record of drains, and its stored form."""
