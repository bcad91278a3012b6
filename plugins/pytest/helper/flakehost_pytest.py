"""Steers one pytest run for flakehost, and reports each test as it ends.

pytest finds this module through an entry point in the same folder, which is on
PYTHONPATH. The plan lies beside it. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import copy
import json
import os
import random
import re
import sys
from contextlib import suppress
from importlib import import_module

# Bound now, so that a test which patches these modules cannot lose the report.
from json import dumps
from os import write
from traceback import walk_tb
from typing import Any, Generator  # noqa: UP035

import pytest

HERE = os.path.dirname(os.path.abspath(__file__))
OWNER = "FLAKEHOST_PYTEST_OWNER"
RANKS = ["skipped", "passed", "errored", "failed", "crashed"]
# Why pytest-dependency, pytest-depends and the `incremental` recipe skip a test.
DEPENDANT = re.compile(r"depends on|previous test failed", re.IGNORECASE)

with open(os.path.join(HERE, "flakehost_pytest.json"), encoding="utf-8") as _file:
    PLAN: dict[str, Any] = json.load(_file)


def is_ours(config: Any) -> bool:
    """Whether flakehost started this run, and not one of the tests."""
    if hasattr(config, "workerinput"):
        return config.workerinput.get(OWNER) == HERE  # type: ignore[no-any-return]
    return os.environ.get(OWNER) != HERE


def id_of(config: Any, nodeid: str) -> str:
    """The id as the console spells it: relative to where pytest was started."""
    path, colons, rest = nodeid.partition("::")
    root = str(getattr(config, "rootpath", None) or config.rootdir)
    start = str(config.invocation_params.dir)
    if path and root != start:
        with suppress(ValueError):  # They are on different drives.
            path = os.path.relpath(os.path.join(root, path), start)
    if rest.rfind("@") > rest.rfind("]"):  # The group that `--dist loadgroup` adds.
        rest = rest.rpartition("@")[0]
    return f"{path.replace(os.sep, '/')}{colons}{rest}"


def override(options: Any, **values: object) -> None:
    """Sets those of the options that an installed plugin has declared."""
    for name, value in values.items():
        if hasattr(options, name):
            setattr(options, name, value)


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any) -> Generator[None, Any, None]:
    # Coverage stays on, as it may be why a test fails, but writes its data elsewhere.
    measured = getattr(early_config.known_args_namespace, "cov_source", None)
    if measured and PLAN["no_thresholds"] and is_ours(early_config):
        os.environ["COVERAGE_FILE"] = os.path.join(HERE, "coverage")
    yield


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: Any) -> Generator[None, Any, None]:
    if is_ours(config):
        set_options(config)
    yield


def set_options(config: Any) -> None:
    options = config.option
    if PLAN["keep_going"]:
        override(options, maxfail=0, stepwise=False)
    if PLAN["no_retries"]:
        override(options, reruns=0, force_reruns=None, force_flaky=False, retries=0)
    if PLAN["tests"] is not None:
        override(options, lf=False, stepwise=False)
    if PLAN["earlier"]:
        # These read the failures that the earlier run cached.
        override(options, lf=False, failedfirst=False, stepwise=False)
        override(options, stepwise_skip=False, stepwise_reset=False)
        with suppress(KeyError, ValueError):
            override(options, randomly_seed=int(PLAN["earlier"]["ordering"]["seed"]))
    if PLAN["random_seed"] is not None:
        override(options, randomly_seed=PLAN["random_seed"])
    if PLAN["workers"] is not None and not hasattr(config, "workerinput"):
        override(options, numprocesses=PLAN["workers"] if PLAN["workers"] > 1 else 0)
        if PLAN["workers"] == 1:
            override(options, dist="no", distload=False, tx=[])
    coverage = config.pluginmanager.get_plugin("_cov")
    if coverage and PLAN["no_thresholds"]:
        coverage.options.cov_fail_under = 0
        coverage.options.cov_report.clear()
    if coverage and PLAN["gating"]:
        coverage.options.no_cov_on_fail = False


def pytest_configure(config: Any) -> None:
    if not is_ours(config):
        return
    if (PLAN["workers"] or 1) > 1 and not hasattr(config.option, "numprocesses"):
        raise pytest.UsageError("running tests in parallel needs pytest-xdist")
    config.pluginmanager.register(Steering(config), "flakehost-steering")
    # A hook round each test costs time even when it has nothing to do.
    if PLAN["random_seed"] is not None:
        config.pluginmanager.register(Seeding(), "flakehost-seeding")
    if PLAN["gating"]:
        config.pluginmanager.register(SharedFixtures(), "flakehost-shared-fixtures")
    if PLAN["report"] and not hasattr(config, "workerinput"):
        with suppress(OSError):
            config.pluginmanager.register(Report(config), "flakehost-report")


def fresh_copy(item: Any) -> Any:
    """An item that runs the same test again, sharing no instance or fixture value."""
    twin = copy.copy(item)
    twin._report_sections, twin.user_properties = [], list(item.user_properties)
    if hasattr(item, "stash"):
        twin.stash = twin._store = copy.copy(item.stash)
        twin.stash._storage = dict(item.stash._storage)
    if getattr(item, "cls", None):
        vars(twin).pop("_instance", None)
        vars(twin).pop("_obj", None)
    if hasattr(item, "dtest"):
        twin.dtest = copy.copy(item.dtest)
        twin.dtest.globs = dict(item.dtest.globs)
    if hasattr(item, "_initrequest"):
        twin._initrequest()
    return twin


class Steering:
    """Selects, orders and repeats the tests."""

    def __init__(self, config: Any) -> None:
        self.config = config
        self.collected: list[Any] = []

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[OWNER] = HERE

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_make_scheduler(self, config: Any, log: Any) -> Any:
        """Gives each worker the tests that one worker had in the earlier run."""
        ordering = PLAN["earlier"]["ordering"] if PLAN["earlier"] else {}
        workers = {
            test: worker
            for worker, tests in ordering.items()
            if worker != "seed"
            for test in tests.split("\n")
        }
        if not workers or config.getoption("dist") == "each":
            return None
        scheduler = import_module("xdist.scheduler").LoadScopeScheduling(config, log)
        scheduler._split_scope = lambda nodeid: workers.get(id_of(config, nodeid), "")
        return scheduler

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        self.hide()
        if PLAN["tests"]:
            self.narrow()
        yield

    def hide(self) -> None:
        """Keeps this folder from the tests, and from the processes that they start."""
        os.environ[OWNER] = HERE
        paths = os.environ.pop("PYTHONPATH", "").split(os.pathsep)
        others = os.pathsep.join(p for p in paths if os.path.abspath(p) != HERE)
        if others:
            os.environ["PYTHONPATH"] = others
        sys.path[:] = [path for path in sys.path if path != HERE]

    def pytest_unconfigure(self) -> None:
        # A script may call `pytest.main` again.
        os.environ.pop(OWNER, None)
        sys.path.append(HERE)

    def narrow(self) -> None:
        """Collects only the files of the wanted tests, as `pytest ID` would."""
        start = str(self.config.invocation_params.dir)
        names = dict.fromkeys(test.partition("::")[0] for test in PLAN["tests"])
        files = [os.path.normpath(os.path.join(start, name)) for name in names]
        if not all(map(os.path.exists, files)):
            return
        if PLAN["sealed"]:
            # A recipe may start pytest once for each of several folders.
            given = (arg.partition("::")[0] for arg in self.config.args)
            roots = tuple(os.path.abspath(arg) + os.sep for arg in given)
            files = [file for file in files if (file + os.sep).startswith(roots)]
        if files and not self.config.getoption("pyargs"):
            self.config.args[:] = files

    def pytest_itemcollected(self, item: Any) -> None:
        self.collected.append(item)

    # Later than every `pytest_collection_modifyitems`, so no other plugin undoes it.
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: Any) -> None:
        items = list(session.items)
        if PLAN["order"] is not None and self.is_shuffled():
            kept = set(map(id, items))
            items = [item for item in self.collected if id(item) in kept]
        if PLAN["tests"] is not None:
            items = self.select(items if PLAN["sealed"] else self.collected)
        if PLAN["left_out"] is not None:
            ids = set(PLAN["left_out"])
            items = [i for i in items if id_of(self.config, i.nodeid) not in ids]
        if PLAN["earlier"] and PLAN["order"] is None:
            ranks = {test: at for at, test in enumerate(PLAN["earlier"]["tests"])}
            items.sort(
                key=lambda i: ranks.get(id_of(self.config, i.nodeid), len(ranks))
            )
        if PLAN["order"] == "reversed":
            items.reverse()
        elif PLAN["order"] == "shuffled":
            random.Random(PLAN["shuffle_seed"]).shuffle(items)
        seen = set()
        session.items[:] = []
        for item in items:
            if PLAN["no_retries"] and item.get_closest_marker("flaky"):
                item.add_marker(pytest.mark.flaky(reruns=0), append=False)
            for _ in range(PLAN["repeat"]):
                session.items.append(fresh_copy(item) if id(item) in seen else item)
                seen.add(id(item))

    def is_shuffled(self) -> bool:
        shufflers = ["randomly", "random_order", "random"]
        return any(map(self.config.pluginmanager.has_plugin, shufflers))

    def select(self, items: list[Any]) -> list[Any]:
        named: dict[str, list[Any]] = {}
        for item in items:
            name = id_of(self.config, item.nodeid)
            # A file that could not be collected is reported, and retried, by its path.
            for key in {name, item.nodeid, name.partition("::")[0]}:
                named.setdefault(key, []).append(item)
        chosen = [item for test in PLAN["tests"] for item in named.get(test, [])]
        if PLAN["order"] == "given":
            return chosen
        kept = set(map(id, chosen))
        return [item for item in items if id(item) in kept]

    def pytest_sessionfinish(self, session: Any) -> None:
        # The recipe's next call of pytest may be the one that has the wanted tests.
        may_be_empty = PLAN["left_out"] or (PLAN["sealed"] and PLAN["tests"])
        if may_be_empty and session.exitstatus == 5:
            session.exitstatus = 0


class Seeding:
    """Gives collection and each test the same random numbers."""

    def seed(self) -> None:
        random.seed(PLAN["random_seed"])
        if "numpy" in sys.modules:
            with suppress(AttributeError):
                sys.modules["numpy"].random.seed(PLAN["random_seed"])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        self.seed()
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self) -> Generator[None, Any, None]:
        self.seed()
        yield

    # Wider fixtures run only before their first test, so the numbers that they draw
    # must not move the test's own.
    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        yield
        if fixturedef.scope != "function":
            self.seed()


class SharedFixtures:
    """Marks a failed teardown that is not the test's own."""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        outcome = yield
        if call.when == "teardown" and call.excinfo:
            outcome.get_result().flakehost_shared = is_shared(call.excinfo.value)


def is_shared(error: BaseException) -> bool:
    """Whether an error came from a fixture that several tests share."""
    owners = (frame.f_locals.get("self") for frame, _ in walk_tb(error.__traceback__))
    fixtures = (owner for owner in owners if type(owner).__name__ == "FixtureDef")
    if any(getattr(fixture, "scope", None) != "function" for fixture in fixtures):
        return True
    return any(map(is_shared, getattr(error, "exceptions", ())))


def joined(first: str | None, later: str) -> str:
    """One message for two failures. If they differ in kind, its first line shows it."""
    kind = later.partition(":")[0].partition(" ")[0]
    if first is None:
        return later
    return first if kind in first.partition("\n")[0] else f"{kind}, after {first}"


def message_of(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message)[:8192] if crash else str(report.longrepr)[-8192:]


def reason_of(skip: Any) -> str:
    return str(skip.longrepr[-1]) if isinstance(skip.longrepr, (tuple, list)) else ""


class Report:
    """Writes a line as each test starts and ends, unbuffered, to survive a crash."""

    def __init__(self, config: Any) -> None:
        self.config = config
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        self.file = os.open(os.path.join(HERE, PLAN["report"]), flags, 0o666)
        self.running: dict[str, dict[str, str]] = {}
        self.retried: set[str] = set()
        self.ended = 0
        self.failures = 0
        self.has_dependants = False
        self.emit(event="flakehost-pytest")

    def emit(self, **fields: object) -> None:
        with suppress(OSError):
            write(self.file, dumps(fields).encode() + b"\n")

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.failures += 1
            name = id_of(self.config, report.nodeid)
            self.emit(event="uncollected", id=name, message=message_of(report))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool | None:
        if not PLAN["list"]:
            return None
        for item in session.items:
            self.pytest_runtest_logstart(item.nodeid)
            self.pytest_runtest_logfinish(item.nodeid)
        return True

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.pytest_runtest_logfinish(nodeid)
        name = id_of(self.config, nodeid)
        self.running[nodeid] = {"id": name, "outcome": "skipped"}
        self.emit(event="start", id=name)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.nodeid not in self.running:
            self.pytest_runtest_logstart(report.nodeid)
        attempt = self.running[report.nodeid]
        self.failures += report.failed
        if PLAN["gating"] and hasattr(report, "worker_id"):
            attempt["worker"] = report.worker_id
        if report.skipped:
            reason = getattr(report, "wasxfail", "") or reason_of(report)
            self.has_dependants |= bool(DEPENDANT.search(reason))
        if report.outcome not in ("passed", "skipped"):
            phases = {"call": "failed", "setup": "errored", "teardown": "errored"}
            outcome = phases.get(report.when, "crashed")
            attempt["message"] = joined(attempt.get("message"), message_of(report))
            # pytest blames the last test to use the fixture, which may well pass alone.
            if report.failed and getattr(report, "flakehost_shared", False):
                self.emit(event="held-back")
            if not report.failed:
                self.retried.add(report.nodeid)
        elif report.when == "call" and report.passed and not hasattr(report, "context"):
            outcome = "passed"
        else:
            return
        attempt["outcome"] = max(attempt["outcome"], outcome, key=RANKS.index)
        if outcome == "crashed":  # A worker died, and will send no more.
            self.pytest_runtest_logfinish(report.nodeid)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if nodeid in self.running:
            self.ended += nodeid not in self.retried
            self.retried.discard(nodeid)
            self.emit(event="end", **self.running.pop(nodeid))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if error and PLAN["gating"]:
            self.emit(event="error", message=f"the worker {node.gateway.id} died")

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        # Plugins such as pytest-cov fail a run by raising its count of failures.
        may_hide_more = self.has_dependants or session.testsfailed > self.failures
        if PLAN["gating"] and self.failures and may_hide_more:
            self.emit(event="held-back")
        unrun = max(session.testscollected - self.ended, 0)
        seed = getattr(self.config.option, "randomly_seed", None)
        seed = str(seed) if isinstance(seed, int) else None
        self.emit(
            event="finish", status=int(session.exitstatus), unrun=unrun, seed=seed
        )

    def pytest_unconfigure(self) -> None:
        with suppress(OSError):
            os.close(self.file)
