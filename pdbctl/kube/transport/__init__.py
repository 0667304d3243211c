"""What lies under every request: its path, its connection, and the errors it can end in."""
