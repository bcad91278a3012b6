"""Loads flakehost's helpers when, and only if, a process imports unittest.

Every Python under the command runs this, however old, so its syntax is kept plain.
"""

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))


def load(name):
    # type: (str) -> None
    """Runs a helper, if this run has it."""
    path = os.path.join(HERE, name + ".py")
    if os.path.exists(path):
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec")
        exec(code, {"__name__": name, "__file__": path})  # noqa: S102


class Finder:
    """Waits for `unittest.main`, which unittest imports after its suites."""

    def find_spec(self, name, *_):
        # type: (str, *object) -> None
        if name == "unittest.main":
            load("flakehost_unittest")
            load("flakehost_pauses")
            load("flakehost_leaks_unittest")


sys.path[:] = [path for path in sys.path if os.path.abspath(path) != HERE]
if sys.version_info >= (3, 7):  # noqa: UP036
    sys.meta_path.insert(0, Finder())

# This file hides the user's own sitecustomize, which must still run.
_self = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError:
    pass
finally:
    sys.modules.setdefault("sitecustomize", _self)
