"""Steers one unittest run for flakehost, and reports each test as it ends.

It wraps the outermost `TestSuite.run`, which every runner calls. The plan lies
beside this file.
"""

from __future__ import annotations

import copy
import json
import os
import random
import sys
from contextlib import suppress

# Bound now, so that a test which patches these modules cannot lose the report.
from json import dumps
from os import write
from traceback import format_exception_only
from typing import Any, Iterator  # noqa: UP035
from unittest.suite import TestSuite

HERE = os.path.dirname(os.path.abspath(__file__))
OWNER = "FLAKEHOST_UNITTEST_OWNER"
RANKS = ["skipped", "passed", "errored", "failed"]
OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "errored",
    "addUnexpectedSuccess": "failed",
}

with open(os.path.join(HERE, "flakehost_unittest.json"), encoding="utf-8") as _file:
    PLAN: dict[str, Any] = json.load(_file)


def id_of(test: Any) -> str:
    """The test's dotted name; for a module that could not be imported, its own."""
    return str(test.id()).replace("unittest.loader._FailedTest.", "", 1)


def leaves(suite: Any) -> Iterator[Any]:
    for test in suite:
        if hasattr(test, "__iter__"):
            yield from leaves(test)
        elif test is not None:
            yield test


def fresh_copy(test: Any) -> Any:
    twin = copy.copy(test)
    twin._cleanups = []
    if hasattr(test, "_dt_test"):
        twin._dt_test = copy.copy(test._dt_test)
        twin._dt_test.globs = dict(test._dt_test.globs)
    return twin


def arrange(tests: list[Any]) -> list[Any]:
    if PLAN["tests"] is not None:
        named: dict[str, list[Any]] = {}
        for test in tests:
            # A class or a module is named when its own fixture fails.
            name = id_of(test)
            for key in {name, name.rpartition(".")[0], type(test).__module__}:
                named.setdefault(key, []).append(test)
        chosen = [test for name in PLAN["tests"] for test in named.get(name, [])]
        kept = set(map(id, chosen))
        tests = chosen if PLAN["in_order"] else [t for t in tests if id(t) in kept]
    if PLAN["left_out"] is not None:
        tests = [test for test in tests if id_of(test) not in PLAN["left_out"]]
    if PLAN["reversed"]:
        tests.reverse()
    if PLAN["shuffle_seed"] is not None:
        random.Random(PLAN["shuffle_seed"]).shuffle(tests)
    seen, arranged = set(), []
    for test in tests:
        for _ in range(PLAN["repeat"]):
            arranged.append(fresh_copy(test) if id(test) in seen else test)
            seen.add(id(test))
    return arranged


def seed() -> None:
    if PLAN["random_seed"] is not None:
        random.seed(PLAN["random_seed"])
        if "numpy" in sys.modules:
            with suppress(AttributeError):
                sys.modules["numpy"].random.seed(PLAN["random_seed"])


class Report:
    """Listens to a result, and writes unbuffered lines that survive a crash."""

    def __init__(self, result: Any, tests: list[Any]) -> None:
        self.file = -1
        if PLAN["report"]:
            with suppress(OSError):
                path = os.path.join(HERE, PLAN["report"])
                self.file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        self.unrun = dict.fromkeys(map(id_of, tests))
        self.attempt: dict[str, str] = {}
        self.last = ""
        self.needs_whole_run = False
        self.emit(event="flakehost-unittest")
        for name in [*OUTCOMES, "addSubTest", "addSkip", "startTest", "stopTest"]:
            if hasattr(result, name):
                self.listen(result, name)

    def emit(self, **fields: object) -> None:
        with suppress(OSError):
            write(self.file, dumps(fields).encode() + b"\n")

    def listen(self, result: Any, name: str) -> None:
        method = getattr(result, name)

        def listener(test: Any, *details: Any, **keywords: Any) -> Any:
            self.on_result_call(
                name, test, details[-1] if details else keywords.get("err")
            )
            return method(test, *details, **keywords)

        setattr(result, name, listener)

    def on_result_call(self, call: str, test: Any, error: Any) -> None:
        if call == "startTest":
            self.attempt = {"id": id_of(test), "outcome": "skipped"}
            self.emit(event="start", id=id_of(test))
            seed()
        elif call == "stopTest":
            self.end(self.attempt or {"id": id_of(test), "outcome": "skipped"})
        elif call == "addSubTest":
            if error:
                is_failure = issubclass(error[0], test.failureException)
                self.note("failed" if is_failure else "errored", error)
        elif type(test).__name__ == "_ErrorHolder":
            self.blame_fixture(test.description, OUTCOMES.get(call, "skipped"), error)
        elif call in OUTCOMES:
            self.note(OUTCOMES[call], error)

    def note(self, outcome: str, error: Any) -> None:
        if self.attempt:
            self.attempt["outcome"] = max(
                self.attempt["outcome"], outcome, key=RANKS.index
            )
            if outcome != "passed":
                first = self.attempt.get("message")
                self.attempt["message"] = joined(first, message_of(error))

    def end(self, attempt: dict[str, str]) -> None:
        self.emit(event="end", **attempt)
        self.last, self.attempt = attempt["id"], {}
        self.unrun.pop(self.last, None)

    def blame_fixture(self, description: str, outcome: str, error: Any) -> None:
        """Gives `setUpClass (a.B)` to the tests it kept from running, and a
        teardown to the test before it, so that a retry can answer for either."""
        fixture, _, owner = description.rstrip(")").partition(" (")
        fields = {"outcome": outcome}
        if outcome != "skipped":
            fields["message"] = message_of(error)
        not_run = [name for name in self.unrun if name.startswith(owner + ".")]
        if fixture.startswith("setUp") and not_run:
            for name in not_run:
                self.end({"id": name, **fields})
        else:
            # Any test may have caused this, and the last may well pass alone.
            self.needs_whole_run |= PLAN["gating"] and outcome != "skipped"
            is_inside = self.last.startswith(owner + ".")
            self.emit(event="amend", id=self.last if is_inside else owner, **fields)

    def finish(self) -> None:
        self.emit(event="finish", whole=not (self.unrun or self.needs_whole_run))
        with suppress(OSError):
            os.close(self.file)


def message_of(error: Any) -> str:
    if not isinstance(error, tuple):
        return "unexpected success"
    return "".join(format_exception_only(error[0], error[1]))[:8192]


def joined(first: str | None, later: str) -> str:
    """One message for two failures. If they differ in kind, its first line shows it."""
    kind = later.partition(":")[0].strip()
    if first is None:
        return later
    return first if kind in first.partition("\n")[0] else f"{kind}, after {first}"


def is_ours() -> bool:
    """Whether this suite is the command's own, and not a test's or a pool worker's."""
    pool = sys.modules.get("multiprocessing")
    in_worker = pool is not None and pool.current_process().name != "MainProcess"
    in_pytest = "_pytest.main" in sys.modules and "PYTEST_CURRENT_TEST" in os.environ
    in_test = os.environ.get(OWNER) == HERE or "FLAKEHOST_PYTEST_OWNER" in os.environ
    return not (in_worker or in_pytest or in_test)


def run(suite: Any, result: Any, *args: Any, **keywords: Any) -> Any:
    if not is_ours():
        return plain_run(suite, result, *args, **keywords)
    os.environ[OWNER] = HERE
    paths = os.environ.pop("PYTHONPATH", "").split(os.pathsep)
    others = os.pathsep.join(path for path in paths if os.path.abspath(path) != HERE)
    if others:
        os.environ["PYTHONPATH"] = others
    tests = list(leaves(suite))
    if PLAN["rearranged"]:
        tests = arrange(tests)
        suite._tests = list(tests)
    if PLAN["keep_going"]:
        result.failfast = False
    report = Report(result, tests)
    if PLAN["list"]:
        suite._tests = []
        for test in tests:
            result.startTest(test)
            result.addSkip(test, "listed")
            result.stopTest(test)
    # unittest frees each test as it ends.
    del tests
    seed()
    try:
        plain_run(suite, result, *args, **keywords)
        report.finish()
    except KeyboardInterrupt:
        report.finish()
        raise
    finally:
        os.environ.pop(OWNER, None)
    return result


plain_run = TestSuite.run
TestSuite.run = run  # type: ignore[method-assign, assignment]
if is_ours():
    seed()
