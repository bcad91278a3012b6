#!/usr/bin/env python3
"""Measures a shared ledger after a simulated year of a large team's builds.

Each day has 200 builds in 8 shards of 2,500 tests. The runs are written directly, and
pushed to a bare repository a week at a time. The last builds are real gates, each in a new
clone. The exit code is 1 when a green build gains 2 s of CPU time or 300 MB.

example: bench/year.py --binary target/release/flakehost
"""

import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any, TextIO

import words
import workshop
from make_ledger import name, result, write
from speed import MB, Bench, Timing, check
from workshop import Command, say

DAYS, BUILDS, SHARDS, TESTS = 365, 200, 8, 20_000
FLAKES = 300
# The chance of a flake in one shard's run, and that a build adds a test.
FLAKE_RATE, CHANGE_RATE = 0.03, 0.2
# Enough real jobs for one of them to merge the files of the others.
JOBS = 34
MOST_SECONDS, MOST_BYTES = 2, 300 * MB


@dataclass
class Team:
    rng: Random = field(default_factory=lambda: Random(5))
    shards: list[list[int]] = field(default_factory=list)
    rosters: list[str] = field(default_factory=list)
    made: int = TESTS

    def __post_init__(self) -> None:
        size = TESTS // SHARDS
        self.shards = [list(range(n * size, n * size + size)) for n in range(SHARDS)]
        self.rosters = [name(self.rng) for _ in self.shards]

    def day(self, file: TextIO, start: datetime) -> None:
        """A quarter of the builds are of the default branch."""
        for roster, tests in zip(self.rosters, self.shards, strict=True):
            write(file, "roster", {"id": roster, "add": listed(tests)})
        for build in range(BUILDS):
            began = start + timedelta(days=build / BUILDS)
            number = int(began.timestamp())
            pull = None if build % 4 == 0 else number // 3000
            if self.rng.random() < CHANGE_RATE:
                self.replace_a_test(file, self.rng.randrange(SHARDS))
            facts = {"commit": f"{self.rng.getrandbits(160):040x}"}
            facts["branch"] = f"{words.phrase(pull)}-{pull}" if pull else "main"
            url = f"https://github.com/acme/shop/actions/runs/{number}/attempts/1"
            job = {"service": "github", "name": "test", "url": url}
            for shard in range(SHARDS):
                where = {"job": job | ({"pull_request": pull} if pull else {})}
                self.job(file, began + timedelta(seconds=shard), shard, facts | where)

    def replace_a_test(self, file: TextIO, shard: int) -> None:
        tests, base = self.shards[shard], self.rosters[shard]
        gone = tests.pop(self.rng.randrange(FLAKES // SHARDS, len(tests)))
        tests.append(self.made)
        self.made, self.rosters[shard] = self.made + 1, name(self.rng)
        change = {"add": listed(tests[-1:]), "remove": [words.pytest_id(gone)]}
        write(file, "roster", {"id": self.rosters[shard], "base": base} | change)

    def job(
        self, file: TextIO, at: datetime, shard: int, facts: dict[str, Any]
    ) -> None:
        batch = f"{at:%Y%m%d-%H%M%S}000-{self.rng.getrandbits(32):08x}"

        def run(seq: int, passed: int, failed: int, more: dict[str, Any]) -> None:
            began = at + timedelta(seconds=seq - 1)
            counts = {"harness": "pytest", "finished": True}
            counts |= {"totals": [passed, failed, 0], "named": [passed, failed]}
            line = {
                "id": f"{batch}-{seq}",
                "at": f"{began:%Y-%m-%dT%H:%M:%S}.{self.rng.randrange(10**9):09}Z",
                "seq": seq,
                "ms": self.rng.randrange(300_000, 400_000) if seq == 1 else 4000,
                "os": "linux",
                "arch": "x86_64",
                "command": f"pytest -q --splits {SHARDS} --group {shard + 1}",
                "command_key": f"{shard:024x}",
                "in_ci": True,
                "counts": [counts],
            }
            write(file, "run", line | facts | more)

        tests = self.shards[shard]
        whole: dict[str, Any] = {"roster": self.rosters[shard]}
        if self.rng.random() >= FLAKE_RATE:
            return run(1, len(tests), 0, whole)
        flake = tests[int(FLAKES // SHARDS * self.rng.random() ** 3)]
        test = words.pytest_id(flake)
        failure = {"results": [result(test, flake, self.rng)]}
        run(
            1,
            len(tests) - 1,
            1,
            whole | failure | {"output": f".flake/logs/{batch}.log"},
        )
        write(file, "roster", {"id": f"{flake:024x}", "add": listed([flake])})
        alone = {
            "kind": "retry",
            "subset": True,
            "alone": True,
            "trusted_alone": [test],
        }
        return run(2, 1, 0, alone | {"roster": f"{flake:024x}"})


def listed(tests: list[int]) -> dict[str, list[str]]:
    return {"pytest": [words.pytest_id(test) for test in tests]}


def git(folder: Path, *args: str | Path) -> str:
    author = ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    return subprocess.check_output(["git", *author, *args], cwd=folder, text=True)


def clone(work: Path, folder: str) -> Path:
    shutil.rmtree(work / folder, ignore_errors=True)
    git(work, "clone", "-q", (work / "origin.git").as_uri(), folder)
    return work / folder


def stored(folder: Path) -> int:
    files = (folder / ".git" / "objects").rglob("*")
    return sum(file.stat().st_size for file in files if file.is_file())


def start(work: Path) -> Path:
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    git(work, "init", "-q", "--bare", "-b", "main", "origin.git")
    git(work, "init", "-q", "-b", "main", "pusher")
    git(work / "pusher", "remote", "add", "origin", work / "origin.git")
    git(work / "pusher", "commit", "-q", "--allow-empty", "-m", "Start")
    git(work / "pusher", "push", "-q", "origin", "main")
    return work / "pusher"


def suite(work: Path, tests: list[int]) -> tuple[list[str], list[str]]:
    """A command that passes these tests, and one whose first test fails once."""
    lines = [f"ok {at} - {words.pytest_id(it)}" for at, it in enumerate(tests, 1)]
    passed = "\n".join([f"1..{len(tests)}", *lines, ""])
    (work / "green.tap").write_text(passed)
    (work / "red.tap").write_text(passed.replace("ok 1 ", "not ok 1 ", 1))
    once = '[ -e "$COUNTER" ] || { touch "$COUNTER"; cat ../red.tap; exit 1; }'
    return ["--", "cat ../green.tap"], ["--", f"{once}; cat ../green.tap"]


def shown(timing: Timing) -> str:
    return f"{timing.cpu:.2f} s, {timing.peak / MB:.0f} MB"


def main() -> int:
    parser = workshop.parser(__doc__, "team.md")
    parser.add_argument("--days", type=int, default=DAYS, help="default: %(default)s")
    args = parser.parse_args()
    bench = Bench(workshop.binary(args), args.work.resolve() / "year")
    work, team, now = bench.work, Team(), datetime.now(UTC)
    pusher = start(work)

    def flakehost(folder: Path, *words: str) -> Timing:
        command: Command = ["env", "CI=true", bench.flakehost, *words]
        return bench.once(folder, command)

    def push(days: range) -> None:
        with (work / "day.jsonl").open("w") as file:
            for days_ago in days:
                team.day(file, now - timedelta(days=days_ago))
        pushed = flakehost(pusher, "ledger", "push", "--json", "--ledger=../day.jsonl")
        check(pushed.json()["runs"] >= BUILDS * SHARDS, "the runs that were pushed")

    for days_ago in range(args.days, 1, -7):
        say(f"{days_ago} days to go")
        push(range(days_ago, max(days_ago - 7, 1), -1))
    laptop = clone(work, "laptop")
    first = flakehost(laptop, "ledger", "pull", "--json")
    kept, size = first.json()["runs"], stored(laptop)
    ledger = (laptop / ".flake" / "runs.jsonl").stat().st_size
    push(range(1, 2))
    daily = flakehost(laptop, "ledger", "pull", "--json")
    check(daily.json()["runs"] >= BUILDS * SHARDS, "the runs of a daily pull")
    fetched = stored(laptop) - size

    green, red = suite(work, team.shards[0])
    plain = flakehost(clone(work, "job"), "gate", *green)
    jobs = [
        flakehost(clone(work, "job"), "gate", "--share", *green) for _ in range(JOBS)
    ]
    pulled = flakehost(laptop, "ledger", "pull", "--json")
    check(pulled.json()["runs"] == JOBS, "the runs of the real jobs")
    cpu = statistics.median(job.cpu for job in jobs) - plain.cpu
    worst = max(job.cpu for job in jobs) - plain.cpu
    peak = max(job.peak for job in jobs)
    flaked = flakehost(clone(work, "job"), "gate", "--share", "--json", *red)
    check(flaked.json()["passed"], "the build with a flake")
    burnt = flakehost(clone(work, "job"), "gate", "--share", "--burn-in=3", *green)
    weekly = flakehost(laptop, "analyze", "--since", "7d")

    days = kept / (BUILDS * SHARDS * (1 + FLAKE_RATE))
    met = worst < MOST_SECONDS and peak < MOST_BYTES
    added = f"{cpu:.2f} s, and {worst:.2f} s at worst in {JOBS} builds"
    memory = f"{peak / MB:.0f} MB in all{'' if met else ' (**missed**)'}"
    rows = [
        ["The ref", f"{size / MB:.1f} MB for the last {days:.0f} days: {kept:,} runs"],
        ["A first pull", f"{shown(first)}; the ledger is {ledger / MB:.0f} MB"],
        ["A daily pull", f"{shown(daily)}; {fetched / MB:.2f} MB fetched"],
        ["What `--share` adds to a green build in a new clone", f"{added}; {memory}"],
        ["Such a build with `--burn-in`", shown(burnt)],
        ["Such a build with a flake", shown(flaked)],
        ["`analyze --since 7d`", shown(weekly)],
    ]
    table = workshop.table(["After a year", "CPU time, peak memory"], rows)
    workshop.publish(args, f"{table}\n\n{workshop.machine()}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
