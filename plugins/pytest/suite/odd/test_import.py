"""A file that cannot be collected."""

__import__("no_such_module")
