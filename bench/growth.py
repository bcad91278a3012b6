#!/usr/bin/env python3
"""Measures how CPU time and memory grow when a ledger is ten times as long.

The exit code is 1 when either grows more than twelvefold, and 2 when an answer is wrong.

example: bench/growth.py --binary target/release/flakehost
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import make_shapes
import workshop
from speed import MB, MOST_GROWTH, Bench, Planted, Timing, check, verdicts
from workshop import Command, say

Shape = Callable[[Path, int], Planted]
ROUNDS = 5
LEDGER = ["--ledger", "runs.jsonl"]
SUITE = ["--", "printf '1..1\\nok 1 - a\\n'"]
SHAPES: dict[Shape, str] = {
    make_shapes.changing_ids: "100 new ids a run, 800 runs",
    make_shapes.changing_label: "a new label a run, 800 runs and flaky tests",
    make_shapes.many_flakes: "500 flaky tests",
}


def commands(shape: Shape, scale: int) -> dict[str, list[str]]:
    if shape is make_shapes.many_flakes:
        return {"quarantine --apply": ["quarantine", "--apply", *LEDGER]}
    middle = make_shapes.START + timedelta(hours=make_shapes.RUNS * scale // 2)
    days = str((datetime.now(UTC) - middle).days)
    return {
        "gate": ["gate", *LEDGER, *SUITE],
        "analyze": ["analyze", *LEDGER],
        "run -n 1": ["run", "-n1", *LEDGER, *SUITE],
        "ledger merge": ["ledger", "merge", "runs.jsonl", "--ledger", "all.jsonl"],
        "ledger prune": ["ledger", "prune", "--keep-days", days, *LEDGER],
        "export failures": ["export", "failures", *LEDGER],
    } | (
        # With a fixed suite, this table has a row for each test on each day.
        {"export daily": ["export", "daily", *LEDGER]}
        if shape is make_shapes.changing_ids
        else {}
    )


def measure(bench: Bench, source: Path, command: Command) -> Timing:
    """One run on a fresh copy, since most of these commands change the ledger."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(source / "runs.jsonl", folder)
        timing = bench.once(Path(folder), [bench.flakehost, *command])
        if "--apply" in command:
            entries = Path(folder, ".flake.toml").read_text().count("[[quarantine]]")
            check(entries == timing.output.count("t.py::") > 0, "the entries")
        return timing


def rows(bench: Bench, shape: Shape) -> list[tuple[list[str], bool]]:
    sources = {}
    for scale in (1, 10):
        sources[scale] = bench.work / f"{shape.__name__}-{scale}"
        sources[scale].mkdir(parents=True, exist_ok=True)
        planted = shape(sources[scale], scale)
        answer = measure(bench, sources[scale], ["analyze", "--json", *LEDGER])
        check(verdicts(answer) == planted, "the verdicts")
    made = []
    for name in commands(shape, 1):
        say(f"timing {name} on {shape.__name__}")
        turns = [
            [measure(bench, sources[it], commands(shape, it)[name]) for it in sources]
            for _ in range(ROUNDS)
        ]
        # Other work on the machine only ever adds to a time.
        small, large = (min(it, key=lambda t: t.cpu) for it in zip(*turns, strict=True))
        time, memory = large.cpu / small.cpu, large.peak / small.peak
        met = max(time, memory) <= MOST_GROWTH
        sizes = [f"{it.cpu:.3f} s, {it.peak / MB:.0f} MB" for it in (small, large)]
        growth = f"{time:.1f}x, {memory:.1f}x{'' if met else ' (**missed**)'}"
        made.append(([SHAPES[shape], f"`{name}`", *sizes, growth], met))
    return made


def main() -> int:
    args = workshop.parser(__doc__, "performance.md").parse_args()
    bench = Bench(workshop.binary(args), args.work.resolve())
    measured = [row for shape in SHAPES for row in rows(bench, shape)]
    heads = ["Ledger", "Command", "CPU time, memory", "At ten times the size", "Growth"]
    table = workshop.table(heads, [cells for cells, _ in measured])
    workshop.publish(args, f"{table}\n\n{workshop.machine()}", "<!-- growth -->")
    return 0 if all(met for _, met in measured) else 1


if __name__ == "__main__":
    sys.exit(main())
