"""A module with state."""

import itertools

DEFAULTS = {"page": 20, "sort": "name"}
VISITS = []
NUMBERS = itertools.count(1)
currency = None


class Till:
    opened = 0
