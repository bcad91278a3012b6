#!/usr/bin/env python3
"""Times a release build of flakehost beside its peers, and checks every answer.

Inputs and peers are kept in --work for the next time. The peers read only local files.
It needs python3.11 and python3.12 on the path. The exit code is 1 when a target is
missed, and 2 when an answer is wrong.

example: bench/speed.py log --tenfold
"""

import hashlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import make_ledger
import make_log
import make_reports
import make_small_tests
import make_suite
import workshop
from workshop import Command, fail, say

BENCH = Path(__file__).resolve().parent
PYTEST = "pytest==9.2.0"
PEERS = ["flakeguard==0.9.0", "redherring==0.3.0", PYTEST]
MB = 1e6
MOST_GROWTH = 12

# It reports its own time, so that starting Python and importing do not count against it.
EXPLAIN_LOG = """
import json, sys, time
from redherring.scan import explain_log
began = time.perf_counter()
tests = explain_log(open(sys.argv[1], encoding="utf-8", newline="").read())[1]
print(json.dumps({"seconds": time.perf_counter() - began, "failed": len(tests)}))
"""

Planted = dict[str, list[str]]


@dataclass
class Timing:
    seconds: float
    peak: float
    output: str
    cpu: float = 0

    def json(self) -> Any:
        return json.loads(self.output)

    def __str__(self) -> str:
        return f"{self.seconds:.{3 if self.seconds < 1 else 2}f} s, {self.peak / MB:.0f} MB"


@dataclass
class Row:
    """One line of the table. At ten times the size, only `ours` is filled in."""

    ours: Timing
    work: str = ""
    peer: str = ""
    ratio: str = ""
    target: str = ""
    met: bool = True


@dataclass
class Bench:
    flakehost: Path
    work: Path

    def peer(self, program: str) -> Path:
        return workshop.install(self.work, PEERS) / program

    def inputs(
        self, make: Callable[[Path, int], Planted], scale: int
    ) -> tuple[Path, Planted]:
        """The folder that `make` filled, and the answers that it planted there."""
        folder = self.work / f"{make.__module__.removeprefix('make_')}-{scale}"
        sources = (BENCH / f"{name}.py" for name in (make.__module__, "words"))
        version = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
        answers = folder.with_suffix(".json")
        known = json.loads(answers.read_text()) if answers.exists() else {}
        if version not in known or not folder.exists():
            say(f"writing {folder}")
            answers.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            known = {version: make(folder, scale)}
            answers.write_text(json.dumps(known))
            os.sync()
        return folder, known[version]

    def once(self, folder: Path, command: Command) -> Timing:
        with tempfile.TemporaryDirectory() as scratch:
            report, output = Path(scratch, "report"), Path(scratch, "output")
            env = {"PATH": os.environ["PATH"], "HOME": scratch, "LANG": "C.UTF-8"}
            env["COUNTER"] = f"{scratch}/counter"
            measure = [sys.executable, "-S", str(BENCH / "measure.py"), str(report)]
            with output.open("w") as stdout:
                stderr = subprocess.run(
                    [*measure, *command],
                    cwd=folder,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=subprocess.PIPE,
                    check=False,
                ).stderr.decode(errors="replace")
            measured = report.read_text() if report.exists() else "0 0 0 127"
            seconds, cpu, peak, code = map(float, measured.split())
            if code not in (0, 1, 3):
                fail(f"{command[0]} exited with {code:.0f}:\n{stderr}")
            return Timing(seconds, peak, output.read_text(), cpu)

    def race(self, folder: Path, rounds: int, *commands: Command) -> list[list[Timing]]:
        """The timings of each command. They take turns, to share any noise."""
        turns = [[self.once(folder, it) for it in commands] for _ in range(rounds)]
        return [list(timings) for timings in zip(*turns, strict=True)]

    def alone(self, folder: Path, rounds: int, command: Command) -> Timing:
        return median(self.race(folder, rounds, command)[0])


def median(timings: list[Timing]) -> Timing:
    seconds = statistics.median(timing.seconds for timing in timings)
    return Timing(seconds, max(timing.peak for timing in timings), timings[0].output)


def verdicts(timing: Timing) -> Planted:
    found: Planted = {}
    for test in sorted(timing.json()["tests"], key=lambda test: test["id"]):
        found.setdefault(test["verdict"], []).append(test["id"])
    return found


def size(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.iterdir()) / MB


def reports(bench: Bench, scale: int) -> Row:
    folder, planted = bench.inputs(make_reports.make, scale)
    command: Command = [bench.flakehost, "analyze", "."]
    check(verdicts(bench.once(folder, [*command, "--json"])) == planted, "the verdicts")
    if scale > 1:
        return Row(bench.alone(folder, 5, command))
    scan: Command = [bench.peer("flakeguard"), "scan", "."]
    ours, theirs = map(median, bench.race(folder, 5, command, scan))
    called = bench.once(folder, [*scan, "--format", "json"]).output
    lasting = planted["broken"] + planted["fixed"]
    wrong = sum(f'{test.rpartition("::")[2]}"' in called for test in lasting)
    ratio = theirs.seconds / ours.seconds
    return Row(
        ours,
        f"`analyze`, 200 JUnit files of 2,000 tests ({size(folder):.0f} MB)",
        f"flakeguard: {theirs}; calls {wrong} of the {len(lasting)} lasting changes flaky",
        f"{ratio:.0f}x faster",
        "50x, under 60 MB",
        ratio >= 50 and ours.peak < 60 * MB,
    )


def log(bench: Bench, scale: int) -> Row:
    folder, planted = bench.inputs(make_log.make, scale)
    command: Command = [bench.flakehost, "parse", "job.log"]
    answer = bench.once(folder, [*command, "--json"]).json()
    failed = [test["id"] for test in answer["tests"] if test["attempts"] != ["passed"]]
    check(sorted(failed) == planted["failed"], "the failed tests")
    named = len(answer["tests"])
    check(named == make_log.TESTS * scale and answer["complete"], "the passes")
    if scale > 1:
        return Row(bench.alone(folder, 5, command))
    explain: Command = [bench.peer("python"), "-c", EXPLAIN_LOG, "job.log"]
    timings, calls = bench.race(folder, 9, command, explain)
    ours = median(timings)
    theirs = median([Timing(it.json()["seconds"], it.peak, it.output) for it in calls])
    ratio = theirs.seconds / ours.seconds
    return Row(
        ours,
        f"`parse`, an Actions log of {named:,} tests ({size(folder):.0f} MB)",
        f"redherring: {theirs}; names {theirs.json()['failed']} of the {len(failed)} failures",
        f"{ratio:.1f}x faster",
        "20x",
        ratio >= 20,
    )


def run(bench: Bench, scale: int) -> Row:
    folder, planted = bench.inputs(make_suite.make, 1)
    pytest, runs = bench.peer("pytest"), 20 * scale
    shutil.rmtree(folder / ".flake", ignore_errors=True)
    bench.once(folder, [pytest, "-q"])
    command: Command = [
        bench.flakehost,
        "run",
        f"-n{runs}",
        "--json",
        "--",
        pytest,
        "-q",
    ]
    loop: Command = ["sh", "-c", f'for _ in $(seq {runs}); do "$0" -q; done', pytest]
    race = (
        bench.race(folder, 3, command, loop)
        if scale == 1
        else bench.race(folder, 1, command)
    )
    ours, theirs = median(race[0]), median(race[-1])
    summary = ours.json()["summary"]
    check(verdicts(ours) == planted, "the verdicts")
    check((summary["runs"], summary["green_runs"]) == (runs, runs * 4 // 5), "the runs")
    more = ours.seconds / theirs.seconds - 1
    return Row(
        ours,
        f"`run -n 20`, a pytest suite of {summary['tests']} tests",
        f"a shell loop: {theirs}",
        f"{more:+.1%}",
        "under 5% more",
        more < 0.05,
    )


def record(version: str, most: float, bench: Bench, scale: int) -> Row:
    folder, _ = bench.inputs(make_small_tests.make, scale)
    python = shutil.which(f"python{version}") or fail(f"python{version} is not found")
    programs = workshop.install(bench.work / version, [PYTEST], python)
    plain: Command = [programs / "pytest", "-q"]
    command: Command = [bench.flakehost, "affected", "record", "--json", "--", *plain]
    tests = make_small_tests.FILES * make_small_tests.TESTS * scale
    check(bench.once(folder, command).json()["tests"] == tests, "the tests")
    if scale > 1:
        return Row(bench.alone(folder, 1, command))
    ours, theirs = map(median, bench.race(folder, 9, command, plain))
    ratio = ours.seconds / theirs.seconds
    return Row(
        ours,
        f"`affected record`, {tests} small tests on Python {version}",
        f"plain pytest: {theirs}",
        f"{ratio:.2f}x as long",
        f"{most}x",
        ratio <= most,
    )


def ledger(bench: Bench, scale: int) -> Row:
    folder, planted = bench.inputs(make_ledger.make, scale)
    command: Command = [bench.flakehost, "analyze", "--ledger", "runs.jsonl"]
    answer = bench.once(folder, [*command, "--json"]).json()
    failures = sum(test["failures"] for test in answer["tests"])
    check(failures == 10_000 * scale * make_ledger.FAILURES, "the failures")
    flaked = [
        test["id"]
        for test in answer["tests"]
        if any(place["verdict"] == "flaky" for place in test["environments"])
    ]
    check(sorted(flaked) == planted["flaked"], "the flaky tests")
    if scale > 1:
        return Row(bench.alone(folder, 3, command))
    ours, theirs = map(
        median, bench.race(folder, 5, command, ["wc", "-l", "runs.jsonl"])
    )
    return Row(
        ours,
        f"`analyze`, a ledger of 50,000 tests and 10,000 runs ({size(folder):.0f} MB)",
        f"`wc -l`: {theirs.seconds:.3f} s",
        f"{ours.seconds / theirs.seconds:.0f}x as long",
        "under 2 s and 300 MB; file under 100 MB",
        ours.seconds < 2 and ours.peak < 300 * MB and size(folder) < 100,
    )


BENCHMARKS: dict[str, Callable[[Bench, int], Row]] = {
    "reports": reports,
    "log": log,
    "record-3.11": partial(record, "3.11", 3),
    "record-3.12": partial(record, "3.12", 1.5),
    "run": run,
    "ledger": ledger,
}


def table(rows: list[tuple[Row, Timing | None]]) -> str:
    """Markdown, for each row and its timing at ten times the size."""
    lines = []
    for row, tenfold in rows:
        grown = "not run"
        if tenfold:
            growth = tenfold.seconds / row.ours.seconds
            grown = f"{growth:.1f}x: {tenfold}{'' if grows_well(row, tenfold) else ' (**missed**)'}"
        target = f"{row.target}: {'met' if row.met else '**missed**'}"
        lines.append([row.work, str(row.ours), row.peer, row.ratio, target, grown])
    heads = ["Work", "flakehost", "Peer", "Ratio", "Target", "At ten times the size"]
    return f"{workshop.table(heads, lines)}\n\n{workshop.machine()}"


def grows_well(row: Row, tenfold: Timing | None) -> bool:
    return tenfold is None or tenfold.seconds <= MOST_GROWTH * row.ours.seconds


def check(is_right: bool, what: str) -> None:
    if not is_right:
        fail(f"flakehost got {what} wrong")


def main() -> int:
    parser = workshop.parser(__doc__, "performance.md")
    parser.add_argument("only", nargs="?", choices=BENCHMARKS, help="run just this one")
    tenfold_help = "also run at ten times each size (1.5 GB of inputs)"
    parser.add_argument("--tenfold", action="store_true", help=tenfold_help)
    args = parser.parse_args()
    if args.update_docs and args.only:
        parser.error("--update-docs runs every benchmark")
    bench = Bench(workshop.binary(args), args.work.resolve())
    rows = []
    for name in [args.only] if args.only else BENCHMARKS:
        say(f"timing {name}")
        row, tenfold = BENCHMARKS[name](bench, 1), None
        if args.tenfold or args.update_docs:
            tenfold = BENCHMARKS[name](bench, 10).ours
        rows.append((row, tenfold))
    workshop.publish(args, table(rows))
    return 0 if all(row.met and grows_well(row, grown) for row, grown in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
