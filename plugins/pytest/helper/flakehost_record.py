"""The pytest plugin that records what each test depends on. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import sys
from typing import Any, Generator  # noqa: UP035

import pytest
from flakehost_graph import ALL, ROOT, encode, write
from flakehost_pytest import id_of, is_ours
from flakehost_tracer import Scope, Tracer

# It starts as pytest loads its plugins, before any conftest.py.
TRACER = Tracer()
if sys.version_info >= (3, 8):  # noqa: UP036
    TRACER.start()


def pytest_configure(config: Any) -> None:
    if is_ours(config) and TRACER.on:
        config.pluginmanager.register(Recorder(config), "flakehost-recorder")
    else:
        TRACER.stop()


def folders(path: str) -> list[str]:
    """Each folder above a path, as a prefix: ``, `a/`, `a/b/`."""
    return [""] + [path[: at + 1] for at, letter in enumerate(path) if letter == "/"]


class Recorder:
    """Tells the tracer where collection, tests and shared fixtures begin and end."""

    def __init__(self, config: Any) -> None:
        self.config = config
        self.files: dict[str, str] = {}
        self.paths: dict[str, str | None] = {}
        self.ending: dict[int, Scope] = {}

    def file_of(self, node: Any) -> str | None:
        file = str(getattr(node, "path", None) or node.fspath)
        if file not in self.paths:
            self.paths[file] = TRACER.path(file) if os.path.isfile(file) else None
        return self.paths[file]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        path = self.file_of(collector)
        scope = TRACER.open(f"module:{path}") if path else None
        yield
        if scope:
            TRACER.close(scope)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        node = f"test:{id_of(self.config, item.nodeid)}"
        self.files[node] = self.file_of(item) or ""
        scope = TRACER.open(node)
        yield
        TRACER.close(scope)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: Any) -> None:
        # The request also knows the fixtures that `getfixturevalue` asked for.
        asked = getattr(getattr(item, "_request", None), "_fixture_defs", ())
        for name in [*getattr(item, "fixturenames", ()), *asked]:
            TRACER.note(f"fixture:{name}")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: Any, request: Any
    ) -> Generator[None, Any, None]:
        if fixturedef.scope == "function":
            yield
            return
        node = f"fixture:{fixturedef.argname}"
        scope = TRACER.open(node)
        yield
        for name in getattr(request, "_fixture_defs", ()):
            TRACER.note(f"fixture:{name}")
        TRACER.close(scope)

        # The last finalizer to be added is the first to run.
        def begin_teardown() -> None:
            self.ending[id(fixturedef)] = TRACER.open(node)

        fixturedef.addfinalizer(begin_teardown)

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if id(fixturedef) in self.ending:
            TRACER.close(self.ending.pop(id(fixturedef)))

    # The project's own hooks run to the very end, and can still fail the run.
    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        if not TRACER.on:
            return
        TRACER.close(TRACER.open(ALL))
        TRACER.stop()
        while len(TRACER.stack) > 1:
            TRACER.end(len(TRACER.stack) - 1)
        # A conftest.py concerns the tests below it.
        shared = TRACER.stack[0].used
        TRACER.link(ALL, *(node for node in shared if not is_conftest(node)))
        modules = {path: modules_above(path) for path in set(self.files.values())}
        for test, path in self.files.items():
            TRACER.link(test, ALL, *modules[path])
        link_imports()
        link_symlinks()
        write("trace", encode(TRACER.edges))


def modules_above(path: str) -> list[str]:
    """A test file, and each conftest.py that applies to it."""
    confs = [f"{folder}conftest.py" for folder in folders(path)]
    loaded = [conf for conf in confs if conf in TRACER.sources]
    return [f"module:{file}" for file in [path, *loaded]]


def is_conftest(node: str) -> bool:
    return node.startswith("module:") and node.endswith(
        ("/conftest.py", ":conftest.py")
    )


def link_imports() -> None:
    """Adds what the source says: importing a module that is loaded runs no code."""
    modules = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        path = TRACER.path(file) if isinstance(file, str) else None
        if path:
            modules[name] = f"module:{path}"
    # A test may have taken a module out of `sys.modules` again.
    for path, package in TRACER.packages.items():
        stem = path[:-3].rpartition("/")[2]
        name = package if stem == "__init__" else f"{package}.{stem}".lstrip(".")
        modules.setdefault(name, f"module:{path}")
    below: dict[str, dict[str, str]] = {}
    for name, node in modules.items():
        for at in (at for at, letter in enumerate(name) if letter == "."):
            below.setdefault(name[:at], {})[node] = name.rpartition(".")[2]

    def resolve(name: str, mentioned: set[str] | None) -> set[str]:
        if name == "*":
            return set(modules.values())
        if name.endswith(".*"):
            name, mentioned = name[:-2], None
        found = {modules[name]} if name in modules else set()
        # After `import shop`, `shop.tax` is there if anyone has imported it.
        root = name if mentioned is None else name.partition(".")[0]
        inner = below.get(root, {}).items()
        return found | {
            n for n, leaf in inner if mentioned is None or leaf in mentioned
        }

    for used in TRACER.edges.values():
        for node in [node for node in used if node.startswith("import:")]:
            used.remove(node)
            used |= resolve(node.partition(":")[2], set())
    for path, source in TRACER.sources.items():
        inits = (f"{folder}__init__.py" for folder in folders(path))
        TRACER.link(
            f"module:{path}", *(f"module:{i}" for i in inits if i in TRACER.sources)
        )
        parts = {f"unit:{path}:{name}": unit for name, unit in source.units.items()}
        parts[f"module:{path}"] = source.outline
        mentioned = set().union(*(part.names for part in parts.values()))
        for node, part in parts.items():
            if node not in TRACER.edges:
                continue
            for name in part.imports(TRACER.packages.get(path, "")):
                TRACER.link(node, *resolve(name, mentioned))
            for name in TRACER.decorated.keys() & part.names:
                TRACER.link(node, *TRACER.decorated[name])


def link_symlinks() -> None:
    """git names a changed file by its real path."""
    for node in set().union(*TRACER.edges.values()):
        kind, _, path = node.partition(":")
        if kind in ("module", "data"):
            real = TRACER.path(os.path.realpath(os.path.join(ROOT, path)))
            if real and real != path:
                TRACER.link(node, f"data:{real}")
