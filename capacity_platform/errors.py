class SetupError(Exception):
    """Something that the operator must put right. The `capacity` command prints it with no traceback."""
