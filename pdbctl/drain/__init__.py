"""Which pods a drain cannot evict, worked out from lists."""
