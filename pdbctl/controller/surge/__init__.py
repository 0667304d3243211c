"""Surge: the webhook that holds a lone replica's eviction, and the loop that ends each hold."""
