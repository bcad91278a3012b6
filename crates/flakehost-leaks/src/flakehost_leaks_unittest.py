"""Tells the watcher of leaks which part of a unittest run belongs to the earlier tests."""

from __future__ import annotations

import os
import sys
from contextlib import nullcontext
from typing import Any
from unittest.suite import TestSuite

sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
from flakehost_leaks import PLAN, Watcher

del sys.path[0]

Suite: Any = TestSuite
handle_module = Suite._handleModuleFixture
tear_down_module = Suite._handleModuleTearDown
set_up_class = Suite._handleClassSetUp


class Run:
    """The command's own run. Another result belongs to a run that a test has started."""

    def __init__(self, result: Any) -> None:
        self.result = result
        self.watcher = Watcher()
        self.attempts = 0
        self.is_due = False
        self.set_up: set[str] = set()

    def put_back_if_due(self) -> None:
        if self.is_due:
            self.is_due = False
            self.watcher.put_back()

    def setting_up(self, owner: str) -> Any:
        """Looks aside while the test's own module or class is first set up."""
        is_shared = PLAN["test"].startswith(owner + ".") and owner not in self.set_up
        self.set_up.add(owner)
        return self.watcher.aside() if is_shared else nullcontext()


runs: list[Run] = []


def run_of(result: Any) -> Run | None:
    if not runs:
        runs.append(Run(result))
        runs[0].watcher.begin()
    return runs[0] if runs[0].result is result else None


def watched_handle_module(suite: Any, test: Any, result: Any) -> None:
    """unittest calls this for each test, once the class before it has been torn down."""
    run = run_of(result)
    if run is None:
        handle_module(suite, test, result)
        return
    if test.id() == PLAN["test"]:
        run.attempts += 1
        run.is_due = run.attempts == PLAN["attempt"]
    with nullcontext() if run.is_due else run.setting_up(type(test).__module__):
        handle_module(suite, test, result)
    run.put_back_if_due()


def watched_tear_down_module(suite: Any, result: Any) -> None:
    tear_down_module(suite, result)
    run = run_of(result)
    if run:
        run.put_back_if_due()


def watched_set_up_class(suite: Any, test: Any, result: Any) -> None:
    run, case = run_of(result), type(test)
    owner = f"{case.__module__}.{case.__qualname__}"
    with run.setting_up(owner) if run else nullcontext():
        set_up_class(suite, test, result)


Suite._handleModuleFixture = watched_handle_module
Suite._handleModuleTearDown = watched_tear_down_module
Suite._handleClassSetUp = watched_set_up_class
