"""Watches a Python process, and notes what each open scope runs, reads and starts.

It uses `sys.monitoring`, or the profile hook before Python 3.12, and audit events. So
nothing need be installed, and coverage.py can measure the same run.
"""

from __future__ import annotations

import importlib
import linecache
import os
import sys
import threading

# Bound now, so that a test which patches these modules sees no call of ours.
from _thread import RLock
from contextlib import suppress
from io import FileIO
from os import fsdecode, getcwd, sep
from os.path import isabs, normpath
from types import CodeType, FrameType
from typing import Any, Callable, Iterator  # noqa: UP035

from flakehost_graph import ALL, HERE, QUESTION, ROOT
from flakehost_outline import CONSTRUCTORS, Source, absolute

PROCESS = "any:starts another process"
BLIND = "any:could not be traced"
RUNNER = {"_pytest", "pluggy", "xdist", "execnet", "coverage", "pytest_cov"}
INSTALLS = {"site-packages", "dist-packages"}
LIBRARY = os.path.dirname(os.__file__) + sep
MONITORING: Any = getattr(sys, "monitoring", None)

READS = {"open", "sqlite3.connect", "ctypes.dlopen"}
LISTS = {"os.listdir", "os.scandir"}
STARTS = {"subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty"}
STARTS |= {"os.posix_spawn", "os.spawn", "os.startfile", "_winapi.CreateProcess"}
EVENTS = READS | LISTS | STARTS
# These reach a process without an audit event, or one that is running already.
HANDOVERS = {
    "start",
    "send",
    "send_bytes",
    "put",
    "submit",
    "apply_async",
    "_map_async",
}
# These answer from a cache of their own, so that only the first caller opens a file.
IMPORT: CodeType = importlib._bootstrap._gcd_import.__code__  # type: ignore[attr-defined]
GET_LINES = linecache.getlines.__code__


def read(path: str) -> bytes | None:
    with suppress(OSError), FileIO(path) as file:
        return file.readall()
    return None


class Scope:
    """A test, fixture, import or call that is under way, and what it has used."""

    __slots__ = ("key", "node", "used")

    def __init__(self, key: object, node: str) -> None:
        self.key, self.node = key, node
        self.used: set[str] = set()


class Function:
    """What to note when a piece of the project's code runs."""

    def __init__(
        self, code: CodeType, node: str, scope: str = "", keeps: str = ""
    ) -> None:
        # Holding the code keeps its id from being used again.
        self.code, self.node, self.scope, self.keeps = code, node, scope, keeps
        # Its module, if it stores there what its callers give it.
        self.registry = ""
        self.builds = code.co_name in CONSTRUCTORS and code.co_argcount > 0


class Tracer:
    def __init__(self) -> None:
        self.edges: dict[str, set[str]] = {}
        self.sources: dict[str, Source] = {}
        self.packages: dict[str, str] = {}
        # By a function's name: its `kept` nodes, and the modules that cache it.
        self.decorated: dict[str, set[str]] = {}
        self.cached: dict[str, set[str]] = {}
        self.paths: dict[str, str | None] = {}
        self.owners: dict[str, str] = {}
        self.functions: dict[int, Function] = {}
        # The ids of the objects made since the latest test or fixture began or ended.
        self.born: set[int] = set()
        self.stack = [Scope(None, ALL)]
        self.lock = RLock()
        self.on = False
        self.tool: int | None = None
        # The files outside the project in which no call matters, and the others.
        self.ignored: set[str] = set()
        self.watched: set[str] = set()
        # The ignored files of pytest and Python, whose globals no other code runs in.
        self.sealed: set[str] = set()
        # The scopes on the stack that end when a call does.
        self.calls: set[Scope] = set()
        self.hook = self.profiler()

    def start(self) -> None:
        self.on = True
        # These ran unseen.
        for module in list(sys.modules.values()):
            file = getattr(module, "__dict__", {}).get("__file__")
            path = self.path(file) if isinstance(file, str) else None
            if path:
                self.note(f"data:{path}")
        sys.addaudithook(self.auditor())
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.stop)
        free = [n for n in (4, 3) if MONITORING and MONITORING.get_tool(n) is None]
        if free:
            self.monitor(free[0])
        else:
            threading.setprofile(self.hook)
            sys.setprofile(self.hook)

    def monitor(self, tool: int) -> None:
        self.tool, events = tool, MONITORING.events
        MONITORING.use_tool_id(tool, "flakehost")

        def enter(code: CodeType, _offset: int) -> object:
            return None if self.enter(code, sys._getframe(1)) else MONITORING.DISABLE

        def leave(code: CodeType, _offset: int, _value: object) -> object:
            self.leave(code)
            return None if id(code) in self.functions else MONITORING.DISABLE

        def throw(code: CodeType, _offset: int, _error: object) -> None:
            self.enter(code, sys._getframe(1))

        callbacks = {
            events.PY_START: enter,
            events.PY_RESUME: enter,
            events.PY_THROW: throw,
            events.PY_RETURN: leave,
            events.PY_YIELD: leave,
            events.PY_UNWIND: lambda code, _offset, _error: self.leave(code),
        }
        for event, callback in callbacks.items():
            MONITORING.register_callback(tool, event, callback)
        MONITORING.set_events(tool, sum(callbacks))

    def stop(self) -> None:
        self.on = False
        if self.tool is not None:
            MONITORING.set_events(self.tool, 0)
        elif sys.getprofile() is self.hook:
            threading.setprofile(None)
            sys.setprofile(None)

    def profiler(self) -> Callable[[FrameType, str, object], None]:
        """Nearly every event is pytest's own, and must cost as little as it can.

        Each `id()` and each read of `f_code` is itself an audit event, and so a call.
        """
        ignored, calls, enter, leave = self.ignored, self.calls, self.enter, self.leave
        get, sealed = dict.get, self.sealed

        def profile(frame: FrameType, event: str, _value: object) -> None:
            if event == "call":
                if get(frame.f_globals, "__file__") in sealed:
                    return
                code = frame.f_code
                if code.co_filename not in ignored:
                    enter(code, frame)
            elif calls and event == "return":
                code = frame.f_code
                if code.co_filename not in ignored:
                    leave(code)

        return profile

    def auditor(self) -> Callable[[str, tuple[Any, ...]], None]:
        """Python looks up an attribute of the hook at each event, slowly for a method."""

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in EVENTS and self.on:
                self.audit(event, arguments)

        return audit

    def note(self, node: str) -> None:
        self.stack[-1].used.add(node)

    def link(self, node: str, *others: str) -> None:
        self.edges.setdefault(node, set()).update(others)

    def open(self, node: str) -> Scope:
        """Starts a scope that no call of the project's stands for."""
        scope = Scope(None, node)
        with self.lock:
            self.born.clear()
            self.stack.append(scope)
        # A thread that is in the middle of a function may serve this scope too.
        for top in (
            sys._current_frames().values() if threading.active_count() > 1 else ()
        ):
            for frame in frames(top):
                function = self.functions.get(id(frame.f_code))
                if function:
                    scope.used.add(function.node)
        return scope

    def close(self, scope: Scope) -> None:
        with self.lock:
            self.born.clear()
            # A profiler of the test's own, or a stack overflow, has removed the hook.
            if self.on and self.tool is None and sys.getprofile() is not self.hook:
                self.note(BLIND)
                if sys.getprofile() is None:
                    sys.setprofile(self.hook)
            while scope in self.stack:
                self.end(len(self.stack) - 1)

    def end(self, at: int) -> None:
        scope = self.stack.pop(at)
        self.calls.discard(scope)
        for later in self.stack[at:]:
            scope.used |= later.used
        self.edges.setdefault(scope.node, set()).update(scope.used)
        outer = self.stack[at - 1]
        if scope.node.startswith("kept:") or (
            scope.node.startswith("fixture:") and at > 1
        ):
            outer.used |= scope.used

    def enter(self, code: CodeType, frame: FrameType) -> bool:
        """Notes a call. Returns whether later calls of this code matter."""
        if code.co_filename in self.ignored:
            return False
        try:
            if code.co_filename in self.watched:
                return self.watch(code, frame)
            function = self.functions.get(id(code)) or self.meet(code, frame)
            if function is None:
                return self.watch(code, frame)
        except Exception:  # noqa: BLE001 - a fault here must not fail the test
            self.note(BLIND)
            return True
        used = self.stack[-1].used
        used.add(function.node)
        if function.registry:
            # A module that registers itself as it loads reaches all who use the registry.
            loading = (s.node for s in self.stack if s.node.startswith("module:"))
            self.link(function.registry, *list(loading)[-1:])
        if function.builds:
            self.born.add(id(frame.f_locals.get(code.co_varnames[0])))
        if function.scope:
            if (
                function.keeps != "self"
                or id(frame.f_locals.get("self")) not in self.born
            ):
                used.add(function.scope)
            scope = Scope(code, function.scope)
            with self.lock:
                self.stack.append(scope)
                self.calls.add(scope)
        return True

    def leave(self, code: CodeType) -> None:
        function = self.functions.get(id(code)) if self.calls else None
        if function is None or not function.scope:
            return
        with self.lock:
            at = len(self.stack) - 1
            # Threads and greenlets end their calls in any order.
            while self.stack[at].key is not code and self.stack[at].key is not None:
                at -= 1
            if self.stack[at].key is code:
                self.end(at)

    def meet(self, code: CodeType, frame: FrameType) -> Function | None:
        """Works out, once, what a piece of code is."""
        if self.owner(code.co_filename) != "project":
            return None
        path = self.paths[code.co_filename] or ""
        source, module = self.source(path), f"module:{path}"
        unit = source.unit_at(code.co_firstlineno) if source else None
        if source is None:
            function = Function(code, f"data:{path}")
        elif code.co_name == "<module>":
            self.packages[path] = frame.f_globals.get("__package__") or ""
            function = Function(code, module, module)
            # A framework loads a module once, and then serves it to every test.
            if self.caller(frame.f_back) == "other":
                self.link(ALL, module)
        elif unit is None:
            function = Function(code, module)
        else:
            node, kept = f"unit:{path}:{unit}", f"kept:{path}:{unit}"
            keeps = source.keepers.get(code.co_firstlineno, "")
            holders = self.cached.get(code.co_name, set())
            for holder in holders | ({module} if keeps == "module" else set()):
                self.link(holder, kept)
            if keeps == "name":
                self.decorated.setdefault(code.co_name, set()).add(kept)
            if keeps or holders:
                self.link(kept, node)
            self.link(node, module)
            function = Function(code, node, kept if keeps or holders else "", keeps)
            if code.co_firstlineno in source.registrars:
                function.registry = module
        self.functions[id(code)] = function
        return function

    def source(self, path: str) -> Source | None:
        if path not in self.sources and path.endswith(".py"):
            text = read(f"{ROOT}{sep}{path}")
            if text is None:
                return None
            self.sources[path] = source = Source(text)
            source.drop_trees()
            for name in source.cached_names:
                self.cached.setdefault(name, set()).add(f"module:{path}")
                known = [n for n, f in self.functions.items() if f.code.co_name == name]
                for number in known:
                    del self.functions[number]
        return self.sources.get(path)

    def watch(self, code: CodeType, frame: FrameType) -> bool:
        """Notes a call of the few library functions that matter."""
        if code is IMPORT:
            given = frame.f_locals
            name = absolute(given["name"], given["package"] or "", given["level"])
            is_shared = self.caller(frame) == "other"
            self.stack[0 if is_shared else -1].used.add(f"import:{name}")
        elif code is GET_LINES:
            self.reads(frame.f_locals["filename"], frame)
        elif code.co_name == "<module>" and code.co_filename.startswith("<"):
            # A doctest's example, or a string given to `exec`, may import these.
            for name in code.co_names if "frozen" not in code.co_filename else ():
                self.note(f"import:{name}.*")
        elif code.co_name in HANDOVERS and hands_over(code.co_filename):
            self.starts(frame)
        else:
            return False
        return True

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        try:
            frame = sys._getframe(1).f_back
            if event in STARTS:
                self.starts(frame)
            elif event in READS:
                self.reads(arguments[0], frame)
            else:
                path = self.path("." if arguments[0] is None else arguments[0])
                if path is not None and self.caller(frame, "import") in (
                    "project",
                    "other",
                ):
                    self.note(f"listing:{path}")
        except Exception:  # noqa: BLE001 - a fault here must not fail the test
            self.note(BLIND)

    def reads(self, file: object, frame: FrameType | None) -> None:
        if frame and frame.f_code.co_filename == __file__:
            return
        path = self.path(file)
        if not path or "__pycache__" in path:
            return
        if not path.endswith(".py"):
            # A library may cache the file, as one for templates or translations does.
            is_shared = self.caller(frame) == "other" or path.endswith(".mo")
            self.stack[0 if is_shared else -1].used.add(f"data:{path}")
        elif self.caller(frame, "import") in ("project", "other"):
            self.note(f"data:{path}")

    def starts(self, frame: FrameType | None) -> None:
        owners = [self.owner(frame.f_code.co_filename) for frame in frames(frame)]
        inner = owners[: owners.index("project")] if "project" in owners else owners
        # A library that looks at the machine as it loads, or one of pytest's workers.
        if "import" not in inner and ("project" in owners or len(self.stack) > 1):
            self.note(PROCESS)

    def caller(self, frame: FrameType | None, *also: str) -> str | None:
        """Whose code, beyond the standard library, made the call that is under way."""
        for outer in frames(frame):
            owner = self.owner(outer.f_code.co_filename)
            if owner not in ("library", "import") or owner in also:
                return owner
        return None

    def owner(self, file: str) -> str:
        if file not in self.owners:
            parts = set(file.split(sep))
            self.paths[file] = None if file.startswith("<") else self.path(file)
            if self.paths[file]:
                owner = "project"
            elif file.startswith(HERE):
                owner = "ours"
            elif parts & RUNNER:
                owner = "runner"
            elif "importlib._bootstrap" in file or {"importlib", "metadata"} <= parts:
                owner = "import"
            elif file.startswith(("<", LIBRARY)) and not parts & INSTALLS:
                owner = "library"
            else:
                owner = "other"
            self.owners[file] = owner
            if owner != "project":
                is_watched = may_be_watched(file, owner)
                (self.watched if is_watched else self.ignored).add(file)
                if not is_watched and owner != "other":
                    self.sealed.add(file)
        return self.owners[file]

    def path(self, file: Any) -> str | None:
        """The path from the repository's root, for a file of the project."""
        try:
            name = fsdecode(file)
            name = normpath(name if isabs(name) else getcwd() + sep + name)
        except (TypeError, ValueError, OSError):
            return None
        parts = name.split(sep)
        installs = [at for at, part in enumerate(parts) if part in INSTALLS]
        if installs:
            return original("/".join(parts[installs[-1] + 1 :]), name)
        if (name + sep).startswith(ROOT + sep) and not name.startswith((HERE, LIBRARY)):
            return name[len(ROOT) + 1 :].replace(sep, "/")
        return None


def hands_over(file: str) -> bool:
    return "multiprocessing" in file or file.endswith("process.py")


def may_be_watched(file: str, owner: str) -> bool:
    """Whether a file outside the project may hold code that `Tracer.watch` notes."""
    return owner in ("library", "import") and (
        file in (IMPORT.co_filename, GET_LINES.co_filename)
        or (file.startswith("<") and "frozen" not in file)
        or hands_over(file)
    )


def original(inner: str, copy: str) -> str | None:
    """The file under a source root of which this is an installed copy."""
    for root in QUESTION["sources"]:
        path = f"{root}/{inner}" if root else inner
        text = read(f"{ROOT}{sep}{path}")
        if text is not None and text == read(copy):
            return path
    return None


def frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back
