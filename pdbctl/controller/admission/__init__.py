"""The admission webhook, which holds an eviction while surge starts a replacement."""
