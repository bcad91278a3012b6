"""Tells the watcher of leaks which part of a pytest run belongs to the earlier tests. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import warnings
from typing import Any, Generator  # noqa: UP035

import pytest
from flakehost_leaks import PLAN, Watcher

__all__ = ["pytest_configure"]

sessions: list[Session] = []


def pytest_configure(config: Any) -> None:
    # A later session is one that a test has started.
    if not sessions:
        sessions.append(Session(config))
        config.pluginmanager.register(sessions[0], "flakehost-leaks")


class Session:
    def __init__(self, config: Any) -> None:
        # pytest gives each test its own filters of warnings.
        self.watcher = Watcher(ignored=(warnings,))
        file = PLAN["test"].partition("::")[0]
        self.file = os.path.realpath(os.path.join(config.invocation_params.dir, file))
        self.own_fixtures: set[str] = set()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        """The file of an earlier test may do the harm as it is imported."""
        is_earlier = isinstance(
            collector, pytest.Module
        ) and self.file != os.path.realpath(
            getattr(collector, "path", None) or collector.fspath
        )
        if is_earlier:
            self.watcher.begin()
        yield
        if is_earlier:
            self.watcher.end(with_imports=False)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(
        self, item: Any, nextitem: Any
    ) -> Generator[None, Any, None]:
        if nextitem is None:
            self.watcher.put_back()
        elif not self.watcher.is_counting:
            self.own_fixtures = set(getattr(item.session.items[-1], "fixturenames", ()))
            self.watcher.begin()
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        is_shared = (
            fixturedef.scope != "function" and fixturedef.argname in self.own_fixtures
        )
        if not (is_shared and self.watcher.is_counting):
            yield
            return
        with self.watcher.aside():
            outcome = yield
        if outcome.excinfo is None:
            self.watcher.watch_fixture(fixturedef.argname, outcome.get_result())
