"""The drain watch, which reports drains that are stuck."""
