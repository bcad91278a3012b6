"""The pytest plugin that holds changes against a trace. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import json
import os
import posixpath
from collections import deque
from typing import Any

import pytest
from flakehost_graph import INSTALLED, QUESTION, ROOT, VERSION, dependents, write
from flakehost_outline import Source
from flakehost_pytest import id_of, is_ours


def pytest_configure(config: Any) -> None:
    if is_ours(config):
        config.pluginmanager.register(Selector(), "flakehost-selector")


class Selector:
    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: Any) -> None:
        files = {}
        for item in session.items:
            file = os.path.relpath(
                str(getattr(item, "path", None) or item.fspath), ROOT
            )
            files[id_of(session.config, item.nodeid)] = file.replace(os.sep, "/")
        write("answer", answer(files))


def answer(files: dict[str, str]) -> dict[str, Any]:
    """Part of flakehost's `reach::Answer`, for these tests and their files."""
    traces = [json.loads(text) for text in QUESTION["trace"]]
    if any(trace["version"] != VERSION for trace in traces):
        return {"other_environment": "another version of flakehost made the recording"}
    if all(trace["installed"] != INSTALLED for trace in traces):
        before, now = set(traces[0]["installed"]), set(INSTALLED)
        had, has = (
            ", ".join(sorted(s)[:3]) or "nothing" for s in (before - now, now - before)
        )
        return {
            "other_environment": f"the recording had {had} where this run has {has}"
        }
    impact = Impact(dependents(traces), set(files.values()))
    impact.weigh(QUESTION["changes"])
    reached, changed = (
        impact.spread(),
        {change["path"] for change in QUESTION["changes"]},
    )
    picks = []
    for test, file in files.items():
        reason = reached.get(f"test:{test}")
        if file in changed:
            reason = "its file changed"
        elif f"test:{test}" not in impact.dependents:
            reason = "there is no record of what it runs"
        if reason:
            picks.append({"id": test, "reason": reason})
    return {
        "picks": picks,
        "accounted": sorted(impact.accounted),
        "config": impact.config,
    }


def parse(text: str | bytes | None) -> Source | None:
    try:
        if text is None:
            return None
        return Source(text.lstrip("\ufeff") if isinstance(text, str) else text)
    except (SyntaxError, ValueError, RecursionError):
        return None


class Impact:
    """The nodes that some changes touch, each with the reason to give its tests."""

    def __init__(self, graph: dict[str, list[str]], test_files: set[str]) -> None:
        self.dependents, self.test_files = graph, test_files
        self.touched: dict[str, str] = {}
        self.accounted: set[str] = set()
        self.config: list[str] = []
        self.texts: dict[str, bytes] = {}
        self.sources: dict[str, Source | None] = {}

    def touch(self, node: str, reason: str) -> None:
        self.touched.setdefault(node, reason)

    def weigh(self, changes: list[dict[str, Any]]) -> None:
        added = []
        for change in changes:
            path, kind = change["path"], change["kind"]
            is_read = f"data:{path}" in self.dependents
            is_loaded = f"module:{path}" in self.dependents
            self.touch(f"data:{path}", f"reads {path}")
            if kind != "modified":
                folder = posixpath.dirname(path)
                while True:
                    self.touch(f"listing:{folder}", f"lists a folder above {path}")
                    if not folder:
                        break
                    folder = posixpath.dirname(folder)
            if not path.endswith(".py"):
                # That a file is there or not can be seen without opening it.
                if (is_read and kind == "modified") or path in self.test_files:
                    self.accounted.add(path)
                self.touch(f"module:{path}", f"reads {path}")
                self.touch_mentions(posixpath.basename(path), path)
            elif is_loaded or posixpath.basename(path) == "conftest.py":
                self.weigh_module(change)
                self.accounted.add(path)
            elif kind == "added":
                added.append(change)
            elif is_read or path in self.test_files:
                self.accounted.add(path)
        self.weigh_new_modules(added, changes)
        for node in self.dependents if changes else ():
            if node.startswith("any:"):
                self.touch(node, node.partition(":")[2])

    def weigh_module(self, change: dict[str, Any]) -> None:
        path = change["path"]
        old, new = parse(change.get("before")), parse(change.get("after"))
        if not old or not new or old.outline.dump() != new.outline.dump():
            self.touch(f"module:{path}", f"imports {path}")
            # It may have gained a hook or an automatic fixture.
            if posixpath.basename(path) == "conftest.py":
                self.config.append(path)
        if not old or not new:
            return
        if old.effects() != new.effects():
            self.touch("all:", f"{path} has other side effects when imported")
        for name, unit in new.units.items():
            if name in old.units and unit.dump() != old.units[name].dump():
                self.touch(f"unit:{path}:{name}", f"runs {name} of {path}")
                if new.writes_globals(name):
                    self.touch(f"module:{path}", f"imports {path}, which {name} alters")

    def weigh_new_modules(
        self, added: list[dict[str, Any]], changes: list[dict[str, Any]]
    ) -> None:
        """A new file is accounted for if it holds tests, or if such a file imports it."""
        pending = {change["path"]: change for change in added}
        queue = [c for c in changes if c["path"] in self.accounted | self.test_files]
        for change in queue:
            source = (
                parse(change.get("after")) if change["path"].endswith(".py") else None
            )
            if source is None:
                continue
            if change in added:
                pending.pop(change["path"], None)
                self.accounted.add(change["path"])
                self.touch_importers(module_name(change["path"]), change["path"])
                if source.effects():
                    self.touch(
                        "all:", f"{change['path']} has side effects when imported"
                    )
            words = imported_words(source)
            queue += [pending.pop(p) for p in list(pending) if module_name(p) in words]

    def touch_mentions(self, name: str, path: str) -> None:
        """A library written in C opens a file without an audit event."""
        for file, source in self.loaded_with(name):
            parts = {f"unit:{file}:{unit}": part for unit, part in source.units.items()}
            for node, part in {**parts, f"module:{file}": source.outline}.items():
                if any(text.endswith(name) for text in part.strings()):
                    self.touch(node, f"names {path}")

    def touch_importers(self, name: str, path: str) -> None:
        """A new module can fill an optional import, or hide another of its name."""
        changed = {change["path"] for change in QUESTION["changes"]}
        for file, source in self.loaded_with(name):
            is_there = os.path.exists(os.path.join(ROOT, file))
            is_old = file not in changed or name in imported_before(file)
            if is_there and is_old and name in imported_words(source):
                self.touch(f"module:{file}", f"may import {path}")

    def loaded_with(self, word: str) -> list[tuple[str, Source]]:
        """The recorded modules whose text holds a word."""
        if not self.texts:
            for node in self.dependents:
                kind, _, path = node.partition(":")
                file = os.path.join(ROOT, path)
                if kind == "module" and path.endswith(".py") and os.path.isfile(file):
                    with open(file, "rb") as opened:
                        self.texts[path] = opened.read()
        found = []
        for path, text in self.texts.items():
            if word.encode() in text:
                if path not in self.sources:
                    self.sources[path] = parse(text)
                source = self.sources[path]
                found += [(path, source)] if source else []
        return found

    def spread(self) -> dict[str, str]:
        """Every node that depends on a touched one. The nearest gives the reason."""
        reached = dict(self.touched)
        queue = deque(self.touched)
        while queue:
            node = queue.popleft()
            reason = reached[node]
            if node not in self.touched and ", through " not in reason:
                reason += through(node)
            for other in self.dependents.get(node, ()):
                if other not in reached:
                    reached[other] = reason
                    queue.append(other)
        return reached


def through(node: str) -> str:
    kind, _, name = node.partition(":")
    words = {
        "all": ", through what all tests share",
        "fixture": f", through the fixture {name}",
        "kept": f", through what {name.rpartition(':')[2]} keeps",
        "module": f", through importing {name}",
    }
    return words.get(kind, "")


def module_name(path: str) -> str:
    folder, file = posixpath.split(path)
    return posixpath.basename(folder) if file == "__init__.py" else file[:-3]


def imported_words(source: Source) -> set[str]:
    parts = [source.outline, *source.units.values()]
    return {
        word for part in parts for name in part.imports("") for word in name.split(".")
    }


def imported_before(path: str) -> set[str]:
    texts = (c.get("before") for c in QUESTION["changes"] if c["path"] == path)
    return {word for old in map(parse, texts) if old for word in imported_words(old)}
