"""Starts the redirection of imports in every Python under the command, and then any sitecustomize that this one hides."""

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))

if sys.version_info >= (3, 7):  # noqa: UP036
    __import__("flakehost_imports").start()
sys.path[:] = [path for path in sys.path if os.path.abspath(path) != HERE]

_self = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError:
    pass
finally:
    sys.modules.setdefault("sitecustomize", _self)
