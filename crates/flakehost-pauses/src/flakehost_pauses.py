"""Traces the threads and tasks of a test, and pauses them where flakehost_pauses.json says."""

from __future__ import annotations

import os
import sys
import threading
import weakref

# Tests mock these, so the real ones are kept.
from json import dumps, load
from os import write
from os.path import dirname, realpath
from random import Random
from threading import current_thread, main_thread
from time import sleep
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from types import CodeType, FrameType

    # The thread, the file, the line, and whether it is the end of a wait.
    Site = tuple[str, str, int, bool]

__all__ = [
    "pytest_runtest_logstart",
    "pytest_runtest_makereport",
    "pytest_sessionstart",
]

HERE = dirname(os.path.abspath(__file__))
with open(os.path.join(HERE, "flakehost_pauses.json"), encoding="utf-8") as _file:
    PLAN = load(_file)
ROOT = os.path.join(realpath(PLAN["root"] or os.getcwd()), "")
FIELDS = ("thread", "file", "line", "wake")
PAUSES = {
    tuple(pause["site"][field] for field in FIELDS): pause for pause in PLAN["at"]
}
NOT_PROJECT = {"site-packages", "dist-packages", ".flake"}
STANDARD_LIBRARY = os.path.join(dirname(realpath(os.__file__)), "")
WAIT = threading.Condition.wait.__code__
# A scattered pause is made at one site in this many, and takes this share of a test's allowance.
SCATTER_ODDS = 4
SCATTER_SHARE = 2
MONITORING_TOOL = 4
# The built-in functions that read the date, the time of day or the zone.
CLOCK_READERS = {
    *("time", "time_ns", "localtime", "gmtime", "ctime", "strftime", "mktime"),
    *("now", "utcnow", "today", "fromtimestamp", "timestamp", "astimezone"),
}


def project_file(name: str) -> str | None:
    """The name of a file within the project, or None for one that is not the project's own."""
    path = realpath(name)
    if (
        not name.endswith(".py")
        or not path.startswith(ROOT)
        or path.startswith(STANDARD_LIBRARY)
    ):
        return None
    parts = path[len(ROOT) :].split(os.sep)
    return (
        None
        if NOT_PROJECT.intersection(parts) or dirname(name) == HERE
        else "/".join(parts)
    )


def line_after_waking() -> int | None:
    """The line of Condition.wait at which a thread has been woken, and has not yet retaken the lock."""
    import dis

    line = None
    starts = dict(dis.findlinestarts(WAIT))
    for instruction in dis.get_instructions(WAIT):
        line = starts.get(instruction.offset) or line
        if instruction.argval == "_acquire_restore":
            return line
    return None


class Hook:
    """Sees each line of the project that a thread runs, and each wake-up of a thread or task."""

    def __init__(self) -> None:
        log = os.path.join(HERE, f"{os.getpid()}.pauses")
        self.log = (
            os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            if PLAN["log"]
            else None
        )
        self.unwritten: list[str] = []
        self.files: dict[str, str | None] = {}
        self.woken_line = line_after_waking()
        self.local = threading.local()
        self.names: weakref.WeakKeyDictionary[threading.Thread, str] = (
            weakref.WeakKeyDictionary()
        )
        self.is_active = self.watches_asyncio = self.has_read_clock = False
        self.reset()
        self.name_threads()
        self.watch_lines()
        if PLAN["trace"]:
            self.watch_clock()

    def reset(self) -> None:
        self.arrivals: dict[Site, int] = {}
        self.started: dict[str, int] = {}
        self.latest: dict[str, Site] = {}
        self.pausing: set[Site] = set()
        self.allowance: int = PLAN["scatter_micros"]

    def begin_test(self) -> None:
        self.reset()
        self.watch_asyncio()
        self.is_active = True
        self.emit("ready")
        self.flush()

    def end_test(self) -> None:
        """A test may fail, and its process end, while a thread is still paused."""
        for site in list(self.pausing):
            self.end_pause(site)
        if PLAN["trace"]:
            self.unwritten.append(dumps({"read-clock": self.has_read_clock}) + "\n")
        self.flush()

    def emit(self, event: str, site: Site | None = None) -> None:
        if self.log is not None:
            entry = (
                {event: {field: site[at] for at, field in enumerate(FIELDS)}}
                if site
                else event
            )
            self.unwritten.append(dumps(entry) + "\n")

    def flush(self) -> None:
        """Writing lets other threads run, so it is done only between tests and in a pause."""
        lines, self.unwritten = self.unwritten, []
        if self.log is not None and lines:
            write(self.log, "".join(lines).encode())

    def name_of(self, code: CodeType) -> str | None:
        name = code.co_filename
        if name not in self.files:
            self.files[name] = project_file(name)
        return self.files[name]

    def file_of(self, code: CodeType) -> str | None:
        """The project's file of code that can be paused. A module's own lines run under the lock of its import."""
        return None if code.co_name == "<module>" else self.name_of(code)

    def name_threads(self) -> None:
        """Names each thread by what it runs, since its own name and id differ from run to run."""
        start = threading.Thread.start

        def named_start(thread: threading.Thread) -> None:
            target = getattr(thread, "_target", None)
            work = getattr(
                getattr(target, "func", target), "__name__", type(thread).__name__
            )
            number = self.started[work] = self.started.get(work, 0) + 1
            name = "the thread" if number == 1 else f"thread {number}"
            # Which of a pool's threads takes a job differs too, so they share one name.
            self.names[thread] = (
                "a thread of a pool" if work == "_worker" else f"{name} of {work}"
            )
            start(thread)

        threading.Thread.start = named_start  # type: ignore[method-assign,assignment]

    def thread_name(self) -> str:
        name: str | None = getattr(self.local, "name", None)
        if name is None:
            thread = current_thread()
            other = "the main thread" if thread is main_thread() else "another thread"
            name = self.local.name = self.names.get(thread, other)
        return name

    def arrive(self, site: Site) -> float:
        """Notes that a thread is at a site. Returns how many seconds it is to pause there."""
        self.latest[site[0]] = site
        count = self.arrivals[site] = self.arrivals.get(site, 0) + 1
        if count == 1 and PLAN["trace"]:
            self.emit("reached", site)
        pause = PAUSES.get(site)
        if pause and count <= pause["times"]:
            micros: int = pause["micros"]
        elif count == 1 and self.is_scattered(site):
            micros = PLAN["scatter_micros"] // SCATTER_SHARE
            self.allowance -= micros
        else:
            return 0
        self.emit("paused", site)
        if micros:
            self.pausing.add(site)
            self.flush()
        return micros / 1e6

    def is_scattered(self, site: Site) -> bool:
        if (
            PLAN["scatter"] is None
            or self.allowance <= 0
            or not (site[3] or self.started)
        ):
            return False
        return Random(repr((PLAN["scatter"], site))).randrange(SCATTER_ODDS) == 0

    def end_pause(self, site: Site) -> None:
        if site in self.pausing:
            self.pausing.discard(site)
            for other in list(self.latest.values()):
                if other[0] != site[0]:
                    self.emit("meanwhile", other)

    def on_line(self, frame: FrameType, line: int) -> None:
        if not self.is_active:
            return
        is_wake = frame.f_code is WAIT
        if is_wake:
            caller = frame.f_back if line == self.woken_line else None
            while caller and not self.file_of(caller.f_code):
                caller = caller.f_back
            if not caller:
                return
            frame, line = caller, caller.f_lineno
        site = (self.thread_name(), self.file_of(frame.f_code) or "", line, is_wake)
        seconds = self.arrive(site)
        if seconds:
            sleep(seconds)
            self.end_pause(site)

    def watch_lines(self) -> None:
        monitoring: Any = getattr(sys, "monitoring", None)

        def on_event(code: CodeType, line: int) -> Any:
            if code is not WAIT and not self.file_of(code):
                return monitoring.DISABLE
            self.on_line(sys._getframe(1), line)
            return None

        def on_trace(frame: FrameType, event: str, _: object) -> Any:
            if event == "line":
                self.on_line(frame, frame.f_lineno)
            elif (
                event == "call"
                and frame.f_code is not WAIT
                and not self.file_of(frame.f_code)
            ):
                return None
            return on_trace

        if monitoring:
            monitoring.use_tool_id(MONITORING_TOOL, "flakehost")
            monitoring.register_callback(
                MONITORING_TOOL, monitoring.events.LINE, on_event
            )
            monitoring.set_events(MONITORING_TOOL, monitoring.events.LINE)
        else:
            threading.settrace(on_trace)
            sys.settrace(on_trace)

    def watch_clock(self) -> None:
        def on_call(frame: FrameType | None, event: str, function: Any) -> None:
            if event == "c_call" and function.__name__ in CLOCK_READERS:
                while frame and not self.has_read_clock:
                    self.has_read_clock = bool(self.name_of(frame.f_code))
                    frame = frame.f_back
                if self.has_read_clock:
                    sys.setprofile(None)

        sys.setprofile(on_call)

    def awaiting(self, task: Any) -> Site | None:
        """The innermost line of the project at which a task waits."""
        site = None
        coroutine = task.get_coro() if hasattr(task, "get_coro") else None
        name = f"the task of {getattr(coroutine, '__name__', 'a coroutine')}"
        while getattr(coroutine, "cr_frame", None):
            frame = coroutine.cr_frame  # type: ignore[union-attr]
            file = self.file_of(frame.f_code)
            site = (name, file, frame.f_lineno, True) if file else site
            coroutine = coroutine.cr_await  # type: ignore[union-attr]
        return site

    def watch_asyncio(self) -> None:
        """Defers the wake-up of a task, since a pause that blocks the loop leaves its tasks in the same order.

        Only a timer, I/O or another thread can be late. The loop promises the order of what a task itself schedules.
        """
        asyncio: Any = sys.modules.get("asyncio")
        if self.watches_asyncio or not asyncio:
            return
        self.watches_asyncio = True
        call_soon, run_handle = (
            asyncio.BaseEventLoop.call_soon,
            asyncio.Handle._run.__code__,
        )
        in_order: weakref.WeakSet[Any] = weakref.WeakSet()

        def is_from_outside() -> bool:
            frame: FrameType | None = sys._getframe()
            while frame and frame.f_code is not run_handle:
                frame = frame.f_back
            return frame is not None and frame.f_locals["self"] not in in_order

        def deferring(loop: Any, callback: Any, *args: Any, **options: Any) -> Any:
            task = getattr(callback, "__self__", None)
            site = (
                self.awaiting(task)
                if args and isinstance(task, asyncio.Task) and is_from_outside()
                else None
            )
            seconds = self.arrive(site) if site else 0
            if site and seconds:
                loop.call_later(seconds, self.end_pause, site)
                handle = loop.call_later(seconds, callback, *args, **options)
            else:
                handle = call_soon(loop, callback, *args, **options)
            in_order.add(handle)
            return handle

        asyncio.BaseEventLoop.call_soon = deferring


hooks: list[Hook] = []


def hook() -> Hook:
    if not hooks:
        hooks.append(Hook())
    return hooks[0]


def pytest_sessionstart() -> None:
    hook()


def pytest_runtest_logstart() -> None:
    hook().begin_test()


def pytest_runtest_makereport() -> None:
    hook().end_test()


def watch_unittest() -> None:
    """Does for unittest what the functions above do for pytest."""
    case: Any = sys.modules["unittest.case"].TestCase
    run = case.run

    def watched_run(*args: Any, **options: Any) -> Any:
        hook().begin_test()
        try:
            return run(*args, **options)
        finally:
            hook().end_test()

    case.run = watched_run


# pytest imports this file, and the helper for unittest executes it.
if __name__ not in sys.modules:
    watch_unittest()
