"""What should be true, worked out with no I/O. Time is an argument."""
