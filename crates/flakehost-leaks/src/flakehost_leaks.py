"""Finds what earlier tests changed in this process, and puts back what flakehost_leaks.json names.

Every object that can be reached from a module is remembered one level deep, under its
shortest name. A module counts from the moment when its import ends.
"""

from __future__ import annotations

import os
import sys
from collections import deque
from contextlib import contextmanager, suppress
from functools import partial

# Tests mock these, so the real ones are kept.
from json import dumps, load
from os import chdir, close, getcwd, getpid, write
from os import open as open_file
from threading import get_ident
from types import FunctionType, MethodType, ModuleType
from typing import Any, Callable, Iterator, NamedTuple  # noqa: UP035

from flakehost_holders import (
    ABSENT,
    BOOKKEEPING,
    PLAIN,
    Environment,
    Holder,
    Items,
    Whole,
    holders_of,
    is_a,
    is_same,
    module_settings,
    settings,
    show,
)

HERE = os.path.dirname(os.path.abspath(__file__))
with open(os.path.join(HERE, "flakehost_leaks.json"), encoding="utf-8") as _file:
    PLAN = load(_file)
ROOT = os.path.join(os.path.realpath(PLAN["root"] or getcwd()), "")
STANDARD_LIBRARY = os.path.join(os.path.dirname(os.path.realpath(os.__file__)), "")
NOT_PROJECT = {"site-packages", "dist-packages"}
# The runners' own state, and that of importing and of compiled patterns, changes with every test.
RUNNERS = {
    "__main__",
    "_frozen_importlib",
    "_frozen_importlib_external",
    "_pytest",
    "coverage",
    "doctest",
    "encodings",
    "execnet",
    "importlib",
    "linecache",
    "pluggy",
    "py",
    "pytest",
    "pytest_cov",
    "re",
    "unittest",
    "xdist",
}
# How likely each sort of state is to be the cause, likeliest first.
PROJECT, PROCESS, LIBRARY, PRIVATE, IMPORTS = range(5)
PROJECT_DEPTH = 10
LIBRARY_DEPTH = 3
MOST_HOLDERS = 300_000
MOST_ELEMENTS = 1000


class Place(NamedTuple):
    name: str
    kind: str
    rank: int
    # How many levels are still looked into.
    depth: int
    within: tuple[str, ...] = ()


class Watched:
    """A holder, its place, and its slots as they were last seen."""

    def __init__(self, holder: Holder, place: Place) -> None:
        self.holder, self.place, self.slots = holder, place, holder.read()

    def changed(self) -> tuple[dict[Any, Any], list[Any]]:
        """The slots now, and those among them that differ."""
        try:
            old, new = self.slots, self.holder.read()
            if is_same(tuple(old), tuple(new)) and is_same(
                tuple(old.values()), tuple(new.values())
            ):
                return new, []
            return new, [
                slot
                for slot in {**old, **new}
                if not is_same(old.get(slot, ABSENT), new.get(slot, ABSENT))
                and not self.is_bookkeeping(slot)
            ]
        except Exception:  # noqa: BLE001 - A stream may have been closed, for one.
            return self.slots, []

    def is_bookkeeping(self, slot: Any) -> bool:
        if type(slot) is not str or type(self.holder) is Items:
            return False
        is_cache = slot == "_cache" and is_a(self.holder.target, "logging", "Logger")
        return is_cache or slot in BOOKKEEPING

    def place_of(self, slot: Any) -> Place:
        name, kind, rank, depth, within = self.place
        suffix = self.holder.suffix(slot)
        if suffix and name:
            within = (name, *within)
        if rank == LIBRARY and suffix.startswith("._"):
            rank = PRIVATE
        return Place(name + suffix, kind, rank, depth - 1, within)


def is_runner(module: object) -> bool:
    name = module if type(module) is str else ""
    is_listed = name.partition(".")[0] in RUNNERS and name != "unittest.mock"
    return is_listed or name.startswith("flakehost_")


def is_project(file: object) -> bool:
    if type(file) is not str:
        return False
    path = os.path.realpath(file)
    return (
        path.startswith(ROOT)
        and not path.startswith(STANDARD_LIBRARY)
        and NOT_PROJECT.isdisjoint(path[len(ROOT) :].split(os.sep))
    )


def namespace(module: object) -> dict[str, Any]:
    try:
        names: dict[str, Any] = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return {}
    return names


def working_directory() -> str | None:
    try:
        return getcwd()
    except OSError:
        return None


def show_directory(path: str | None) -> str | None:
    if path is None:
        return "<deleted>"
    is_inside = (path + os.sep).startswith(ROOT)
    return show(path[len(ROOT) :] or "." if is_inside else path)


class Watcher:
    """Keeps the changes that are made while it is not told to look aside."""

    def __init__(self, ignored: tuple[object, ...] = ()) -> None:
        self.watched: list[Watched] = []
        # The objects are held, so that no other takes an id.
        environment = (os.environ, *namespace(os.environ).values())
        hidden = (*environment, sys.modules, sys.path_importer_cache, *ignored)
        self.seen: dict[int, object] = {id(value): value for value in hidden}
        self.projects: set[str] = set()
        self.queue: deque[tuple[Any, Place, Callable[[Any], None]]] = deque()
        # For each slot that has changed: the holder, the slot, and its first value.
        self.changes: dict[tuple[int, Any], tuple[Watched, Any, Any]] = {}
        self.is_counting = False
        self.has_begun = False
        self.loading: list[bool] = []
        self.thread = get_ident()

    def begin(self) -> None:
        """From now on, changes count."""
        if not self.has_begun:
            self.has_begun = True
            self.watch_process()
            self.watch_imports()
        elif not self.is_counting:
            for watched in list(self.watched):
                watched.slots, changed = watched.changed()
                self.enqueue_slots(watched, changed)
        self.is_counting = True
        self.watch_modules()

    def end(self, *, with_imports: bool = True) -> None:
        """From now on, changes do not count."""
        for watched in self.watched if self.is_counting else ():
            if with_imports or watched.place.rank != IMPORTS:
                for slot in watched.changed()[1]:
                    change = (watched, slot, watched.slots.get(slot, ABSENT))
                    self.changes.setdefault((id(watched), slot), change)
        self.is_counting = False

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For set-up that the test would have had by itself too."""
        was_counting = self.is_counting
        self.end()
        try:
            yield
        finally:
            if was_counting:
                self.begin()

    def watch_fixture(self, name: str, value: object) -> None:
        self.queue.append(
            (value, Place(name, "fixture", PROJECT, PROJECT_DEPTH), refuse)
        )
        self.walk()

    def watch_process(self) -> None:
        self.watch(Environment(os.environ), Place("", "environment", PROCESS, 0))
        directory = Whole(working_directory, chdir, show_directory)
        self.watch(directory, Place("cwd", "directory", PROCESS, 0))
        self.watch(Items(sys.modules), Place("sys.modules", "variable", IMPORTS, 0))
        for name, holder in settings():
            self.watch(holder, Place(name, "variable", PROCESS, 0))

    def watch_imports(self) -> None:
        bootstrap: Any = sys.modules["_frozen_importlib"]
        load_module = bootstrap._load_unlocked

        def watched_load(spec: Any) -> Any:
            if not self.is_counting or get_ident() != self.thread:
                return load_module(spec)
            is_own = is_project(spec.origin)
            self.loading.append(is_own)
            try:
                return load_module(spec)
            finally:
                self.loading.pop()
                # A library is not whole until its outermost module is.
                if self.is_counting and (is_own or all(self.loading)):
                    self.watch_modules()

        bootstrap._load_unlocked = watched_load

    def watch_modules(self) -> None:
        """A module stands after those that it imports, so a value is named where it is defined."""
        libraries = []
        for name, module in list(sys.modules.items()):
            if id(module) in self.seen or is_runner(name):
                continue
            if getattr(namespace(module).get("__spec__"), "_initializing", False):
                continue
            self.seen[id(module)] = module
            if is_project(namespace(module).get("__file__")):
                self.projects.add(name)
                self.look_into(module, Place(name, "variable", PROJECT, PROJECT_DEPTH))
            else:
                libraries.append((name, module))
        self.walk()
        # Public modules first, since they take their values from private ones.
        for name, module in sorted(libraries, key=lambda pair: pair[0][:1] == "_"):
            rank = PRIVATE if "._" in f".{name}" else LIBRARY
            self.look_into(module, Place(name, "variable", rank, LIBRARY_DEPTH))
            with suppress(Exception):
                for setting, holder in module_settings(name, module):
                    self.watch(holder, Place(setting, "variable", PROCESS, 0))
        self.walk()

    def walk(self) -> None:
        while self.queue:
            value, place, rebind = self.queue.popleft()
            # Whatever a strange object raises, the tests must go on.
            with suppress(Exception):
                self.visit(value, place, rebind)

    def visit(self, value: Any, place: Place, rebind: Callable[[Any], None]) -> None:
        kind = type(value)
        # An imported module is watched under its own name.
        is_imported = issubclass(kind, ModuleType) and namespace(value).get("__spec__")
        if id(value) in self.seen or is_imported:
            return
        if issubclass(kind, tuple):
            for at, item in zip(range(MOST_ELEMENTS), tuple.__iter__(value)):
                if type(item) not in PLAIN:
                    name, within = f"{place.name}[{at}]", (place.name, *place.within)
                    self.queue.append(
                        (item, place._replace(name=name, within=within), refuse)
                    )
            return
        if kind in (staticmethod, classmethod):
            self.queue.append((value.__func__, place, refuse))
            return
        is_class = issubclass(kind, type)
        module = (value if is_class or kind is FunctionType else kind).__module__
        if issubclass(kind, ModuleType):
            module = namespace(value).get("__name__")
        if kind is MethodType or is_runner(module):
            return
        if kind is FunctionType and place.rank != PROJECT:
            return
        self.seen[id(value)] = value
        if is_class:
            is_own = module in self.projects
            rank, depth = (
                (PROJECT, PROJECT_DEPTH) if is_own else (max(place.rank, LIBRARY), 2)
            )
            place = Place(f"{module}.{value.__qualname__}", "variable", rank, depth)
        elif is_a(value, "logging", "Logger"):
            name = "" if value.name == "root" else repr(value.name)
            place = Place(f"logging.getLogger({name})", "variable", PROCESS, 2)
        elif is_a(value, "logging", "Manager"):
            place = Place("logging.root.manager", "variable", LIBRARY, LIBRARY_DEPTH)
        elif value is getattr(sys.modules.get("random"), "_inst", None):
            place = Place("random.getstate()", "variable", LIBRARY, 1)
        elif kind is FunctionType and module not in self.projects:
            place = place._replace(rank=PRIVATE, depth=1)
        elif module in self.projects:
            self.queue.append((kind, place, refuse))
        self.look_into(value, place, rebind)

    def look_into(
        self, value: Any, place: Place, rebind: Callable[[Any], None] | None = None
    ) -> None:
        for holder in holders_of(value, rebind or refuse):
            self.watch(holder, place)

    def watch(self, holder: Holder, place: Place) -> None:
        if len(self.watched) < MOST_HOLDERS:
            with suppress(Exception):
                watched = Watched(holder, place)
                self.watched.append(watched)
                self.enqueue_slots(watched, list(watched.slots))

    def enqueue_slots(self, watched: Watched, slots: list[Any]) -> None:
        for slot in slots if watched.place.depth > 1 else ():
            value = watched.slots.get(slot)
            if type(value) in PLAIN or id(value) in self.seen:
                continue
            if not watched.is_bookkeeping(slot):
                rebind = partial(watched.holder.write, slot)
                self.queue.append((value, watched.place_of(slot), rebind))

    def put_back(self) -> None:
        """Call this just before the test. It also writes the list of leaks."""
        self.end()
        leaks = []
        for watched, slot, before in self.changes.values():
            with suppress(Exception):
                after = watched.holder.read().get(slot, ABSENT)
                if not is_same(before, after):
                    leaks.append(Leak(watched, slot, before, after))
        leaks.sort(key=Leak.order)
        asked = set(PLAN["put_back"])
        described = [leak.describe() for leak in leaks]
        for leak, fields in zip(leaks, described):
            if asked.intersection([leak.place.name, *leak.place.within]):
                with suppress(Exception):
                    leak.holder.write(leak.slot, leak.before)
                    fields["is_put_back"] = True
        if any(name.startswith("logging") for name in asked):
            with suppress(Exception):
                sys.modules["logging"].root.manager._clear_cache()
        path = os.path.join(HERE, f"{getpid()}.leaks")
        log = open_file(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        write(log, dumps(described, separators=(",", ":")).encode())
        close(log)


def refuse(_: object) -> None:
    raise TypeError("what holds this value cannot be changed")


class Leak:
    def __init__(self, watched: Watched, slot: Any, before: Any, after: Any) -> None:
        self.holder, self.place = watched.holder, watched.place_of(slot)
        self.slot, self.before, self.after = slot, before, after

    def order(self) -> tuple[int, int]:
        # Importing `a.b` also sets `b` in `a`.
        is_import = self.before is ABSENT and issubclass(type(self.after), ModuleType)
        is_side_effect = is_import or self.place.name.endswith("__warningregistry__")
        if is_side_effect and self.place.rank != IMPORTS:
            return IMPORTS + 1, 0
        return self.place.rank, len(self.place.within)

    def describe(self) -> dict[str, object]:
        return {
            "kind": self.place.kind,
            "name": printable(self.place.name),
            "within": list(map(printable, self.place.within)),
            "before": self.side(self.before),
            "after": self.side(self.after),
        }

    def side(self, value: Any) -> object:
        if value is ABSENT:
            return "absent"
        with suppress(Exception):
            text = self.holder.show(value)
            if text is not None:
                return {"text": printable(text)}
        return "opaque"


def printable(text: str) -> str:
    """The text without the lone surrogates that JSON's readers refuse."""
    return text.encode(errors="backslashreplace").decode()
