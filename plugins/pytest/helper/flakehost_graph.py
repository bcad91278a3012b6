"""The stored trace of a pytest run: a graph in which an edge means "depends on".

A node is a kind, a colon and a name:

    test:ID   fixture:NAME   all:       a test, a shared fixture, every test
    module:PATH                         a file's outline, and what ran as it loaded
    unit:PATH:NAME                      a function's body
    kept:PATH:NAME                      what ran under a function that keeps results
    data:PATH   listing:PATH            every byte of a file; the names in a folder
    any:WHY                             something that cannot be followed
"""

from __future__ import annotations

import json
import os
import platform
import sys
from contextlib import suppress
from typing import Any

VERSION = 1
HERE = os.path.dirname(os.path.abspath(__file__))
ALL = "all:"

with open(os.path.join(HERE, "flakehost_reach.json"), encoding="utf-8") as _file:
    QUESTION: dict[str, Any] = json.load(_file)

ROOT: str = os.path.normpath(QUESTION["root"])


def installed() -> list[str]:
    """Python, and each package that does not come from a folder of this machine."""
    found = {f"{platform.python_implementation()}-{platform.python_version()}"}
    for folder in sys.path:
        if os.path.basename(folder) not in ("site-packages", "dist-packages"):
            continue
        with suppress(OSError):
            names = (name for name in os.listdir(folder) if name.endswith("-info"))
            found.update(
                name.rpartition(".")[0]
                for name in names
                if not is_local(os.path.join(folder, name))
            )
    return sorted(found)


def is_local(metadata: str) -> bool:
    try:
        with open(os.path.join(metadata, "direct_url.json"), "rb") as file:
            return b'"file:' in file.read()
    except OSError:
        return False


INSTALLED = installed()


def write(kind: str, document: object) -> None:
    """Leaves a file for flakehost. Each process of a run writes its own."""
    name = f"{kind}-{os.getpid()}-{os.urandom(4).hex()}"
    with open(os.path.join(HERE, f"{name}.part"), "w", encoding="utf-8") as file:
        json.dump(document, file, separators=(",", ":"))
    os.replace(file.name, os.path.join(HERE, f"{name}.json"))


def encode(edges: dict[str, set[str]]) -> dict[str, Any]:
    nodes = sorted(set(edges).union(*edges.values()))
    numbers = {node: number for number, node in enumerate(nodes)}
    rows = [sorted(numbers[other] for other in edges.get(node, ())) for node in nodes]
    return {"version": VERSION, "installed": INSTALLED, "nodes": nodes, "edges": rows}


def dependents(traces: list[dict[str, Any]]) -> dict[str, list[str]]:
    """For every node of these traces, the nodes that depend on it."""
    found: dict[str, list[str]] = {}
    for trace in traces:
        nodes = trace["nodes"]
        lists = [found.setdefault(node, []) for node in nodes]
        for node, row in zip(nodes, trace["edges"]):
            for number in row:
                lists[number].append(node)
    return found
