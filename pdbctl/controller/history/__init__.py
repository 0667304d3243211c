"""Following each drain and each outage that it causes, and keeping the record of them."""
