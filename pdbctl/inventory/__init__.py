"""What one namespace holds, indexed so that a query costs little however full it is."""
