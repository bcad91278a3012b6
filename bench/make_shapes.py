"""Writes ledgers of the shapes that tempt a program to take quadratic time.

Each function writes `runs.jsonl`, and returns the ids of the tests that it made flaky.
"""

import hashlib
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any, TextIO

from make_ledger import write

RUNS, IDS, ENTRIES = 800, 100, 500
START = datetime(2024, 1, 5, tzinfo=UTC)


def changing_ids(folder: Path, scale: int) -> dict[str, list[str]]:
    """Every id is new in each run, and one of them passes only on a retry."""
    rng, flaky = Random(1), []
    with (folder / "runs.jsonl").open("w") as file:
        for number in range(RUNS * scale):
            ids = [f"t.py::test_p[{rng.getrandbits(64):016x}]" for _ in range(IDS)]
            flaky.append(ids[0])
            results = [result(ids[0], "failed", "passed")]
            run(file, number, roster=roster(file, ids), results=results)
    return {"flaky": sorted(flaky)}


def changing_label(folder: Path, scale: int) -> dict[str, list[str]]:
    """Each run has its own label. One test always needs a retry, and one more in turn."""
    ids = [f"t.py::test_{number}" for number in range(RUNS * scale + 1)]
    with (folder / "runs.jsonl").open("w") as file:
        name = roster(file, ids)
        for number, test in enumerate(ids[1:]):
            results = [result(it, "failed", "passed") for it in (ids[0], test)]
            labels = {"build": str(number)}
            run(file, number, roster=name, labels=labels, results=results)
    return {"flaky": sorted(ids)}


def many_flakes(folder: Path, scale: int) -> dict[str, list[str]]:
    """Every test fails in two runs of four."""
    ids = [f"t.py::test_{number}" for number in range(ENTRIES * scale)]
    with (folder / "runs.jsonl").open("w") as file:
        name = roster(file, ids)
        for number in range(4):
            results = [result(test, "failed") for test in ids[number % 2 :: 2]]
            run(file, number, roster=name, results=results)
    return {"flaky": sorted(ids)}


def roster(file: TextIO, ids: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for test in sorted(test.encode() for test in ids):
        digest.update(len(test).to_bytes(8, "little") + test)
    name = digest.hexdigest()[:24]
    write(file, "roster", {"id": name, "add": {"pytest": list(ids)}})
    return name


def run(file: TextIO, number: int, **fields: Any) -> None:
    began = START + timedelta(hours=number)
    facts = {"id": f"run-{number}", "at": began.isoformat(), "commit": "c" * 40}
    write(file, "run", facts | fields)


def result(test: str, *outcomes: str) -> dict[str, Any]:
    messages = {"failed": {"message": "TimeoutError: no reply"}, "passed": {}}
    attempts = [{"outcome": outcome} | messages[outcome] for outcome in outcomes]
    return {"id": test, "harness": "pytest", "attempts": attempts}
