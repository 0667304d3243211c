class UserError(Exception):
    """A command cannot do its job, and the message says why. It ends with exit 2, no traceback."""
