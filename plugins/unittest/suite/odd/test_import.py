"""A module that cannot be imported."""

__import__("no_such_module")
