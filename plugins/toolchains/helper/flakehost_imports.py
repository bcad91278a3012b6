"""Imports from the worktree whatever Python would have imported from the user's checkout.

It asks the other finders first, and looks only at where their answer lies. So it needs to know no style of editable
install. It imports little, since a test may depend on what has not been imported yet.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType

with open(
    os.path.join(os.path.dirname(__file__), "places.txt"), encoding="utf-8"
) as places:
    CHECKOUT, WORKTREE, OBJECTIONS, OVERLAY, SCRATCH = places.read().split("\0")
STANDARD_LIBRARY = os.path.dirname(os.path.realpath(os.__file__))
# The objection that stands until a test runner has been seen to load this module.
NOT_LOADED = os.path.join(OBJECTIONS, "python-not-loaded")


def is_inside(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def is_ours(path: str) -> bool:
    return any(
        is_inside(os.path.realpath(path), folder) for folder in (WORKTREE, SCRATCH)
    )


def is_installed(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


def counterpart(path: str) -> str | None:
    """The worktree's path for one among the checkout's sources."""
    real = os.path.realpath(path)
    # Python itself may be installed within the checkout.
    if (
        not is_inside(real, CHECKOUT)
        or is_ours(real)
        or is_inside(real, STANDARD_LIBRARY)
        or is_installed(real)
    ):
        return None
    return WORKTREE + real[len(CHECKOUT) :]


def installed_copies() -> dict[str, str]:
    """The top-level names that were copied from the checkout by a plain install, each with its project in the worktree."""
    names = {}
    for folder in filter(is_installed, sys.path):
        for entry in os.listdir(folder) if os.path.isdir(folder) else []:
            if entry.endswith(".dist-info"):
                names.update(copied_names(os.path.join(folder, entry)))
    return names


def copied_names(metadata: str) -> dict[str, str]:
    try:
        with open(os.path.join(metadata, "direct_url.json"), encoding="utf-8") as file:
            origin = file.read()
        if '"file:' not in origin or '"editable": true' in origin:
            return {}
        import json
        from urllib.parse import unquote, urlparse

        path = unquote(urlparse(json.loads(origin)["url"]).path)
        # A wheel usually lies in its project's `dist`.
        project = counterpart(
            os.path.dirname(os.path.dirname(path)) if os.path.isfile(path) else path
        )
        with open(os.path.join(metadata, "RECORD"), encoding="utf-8") as file:
            paths = [line.split(",")[0] for line in file]
    except (OSError, ValueError, KeyError):
        return {}
    names = {path.split("/")[0].split(".")[0] for path in paths if path.endswith(".py")}
    return dict.fromkeys(names - {""}, project) if project else {}


class Redirector:
    def __init__(self) -> None:
        self.copies = installed_copies()

    def find_spec(
        self,
        name: str,
        path: Sequence[str] | None = None,
        target: ModuleType | None = None,
    ) -> ModuleSpec | None:
        if name == "pip._internal.commands.install" and not is_ours(sys.prefix):
            sys.exit(
                f"flakehost: this would change your own Python environment, {sys.prefix}. "
                "Put that environment on PATH, and call its pip without a path"
            )
        finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        answers = (
            finder.find_spec(name, path, target)
            for finder in finders
            if hasattr(finder, "find_spec")
        )
        spec = next(filter(None, answers), None)
        folders = spec and self.folders_instead(name, spec)
        if not folders:
            return spec
        spec = PathFinder.find_spec(name, folders)
        if spec is None:
            message = f"No module named {name!r} at this commit. If a build makes it, give flakehost a --setup"
            raise ModuleNotFoundError(message, name=name)
        return spec

    def folders_instead(self, name: str, spec: ModuleSpec) -> list[str] | None:
        """Where the worktree has the module, if this one is the checkout's."""
        if not spec.has_location or not spec.origin:
            return None
        if (
            name in self.copies
            and is_installed(spec.origin)
            and not is_ours(spec.origin)
        ):
            return [
                os.path.join(self.copies[name], folder)
                for folder in ("src", "", "lib", "python")
            ]
        moved = counterpart(spec.origin)
        if moved and spec.submodule_search_locations is not None:
            moved = os.path.dirname(moved)
        return [os.path.dirname(moved)] if moved else None


def check() -> None:
    """Objects to any module that came from the checkout all the same, and shows that a test runner was redirected."""
    modules = list(sys.modules.values())
    # Reading an attribute of a lazy module would load it.
    files = [
        object.__getattribute__(it, "__dict__").get("__file__")
        for it in modules
        if isinstance(it, type(sys))
    ]
    stray = next(
        (
            file
            for file in files
            if isinstance(file, str) and os.path.isabs(file) and counterpart(file)
        ),
        None,
    )
    if not {"_pytest", "unittest"}.isdisjoint(sys.modules) and "pip" not in sys.modules:
        with contextlib.suppress(OSError):
            os.remove(NOT_LOADED)
    if stray:
        with open(os.path.join(OBJECTIONS, "python"), "w", encoding="utf-8") as file:
            file.write(
                f"Python loaded {stray} from the checkout. Have the command and the tests use relative paths"
            )


def start() -> None:
    """Called by an overlay, and again by sitecustomize, when the search path is complete."""
    sys.meta_path[:] = [
        finder for finder in sys.meta_path if not isinstance(finder, Redirector)
    ]
    atexit.unregister(check)
    # A folder of the checkout stays behind its counterpart, since it may hold the package's metadata.
    paths = (
        path
        for entry in sys.path
        for path in (counterpart(entry), entry)
        if path is not None
    )
    sys.path[:] = dict.fromkeys(paths)
    sys.meta_path.insert(0, Redirector())
    atexit.register(check)
