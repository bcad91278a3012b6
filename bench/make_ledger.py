"""Writes a large ledger directly, as running its 500 million tests would take days.

Each commit runs on three systems, and every fourth commit replaces some tests. The
failures fall on 2,000 flaky tests, a few of which have most of them. One of the three
runs is repeated on its commit.
"""

import json
from datetime import datetime, timedelta
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import Any, TextIO

import words

TESTS, FLAKES, FAILURES = 50_000, 2000, 20
SYSTEMS = [("linux", "x86_64"), ("macos", "aarch64"), ("windows", "x86_64")]


def make(folder: Path, scale: int) -> dict[str, list[str]]:
    """Writes 10,000 runs for each unit of scale. Returns the flaky tests' ids."""
    rng = Random(3)
    ids = [words.pytest_id(test) for test in range(TESTS)]
    flakes = rng.sample(range(TESTS), FLAKES)
    weights = list(accumulate(1 / (rank + 10) for rank in range(FLAKES)))
    steady = sorted(set(range(TESTS)) - set(flakes))
    flaked: set[int] = set()
    with (folder / "runs.jsonl").open("w") as file:
        roster, made = name(rng), TESTS
        write(file, "roster", {"id": roster, "add": {"pytest": ids}})
        for number in range(10_000 * scale):
            commits, turn = divmod(number, 4)
            if turn == 0:
                commit = f"{rng.getrandbits(160):040x}"
                first: set[int] = set()
            if turn == 0 and commits % 4 == 3:
                places = rng.sample(steady, 3)
                gone = [ids[place] for place in places]
                for place in places:
                    ids[place], made = words.pytest_id(made), made + 1
                base, roster = roster, name(rng)
                added = {"pytest": [ids[place] for place in places]}
                line = {"id": roster, "base": base, "add": added, "remove": gone}
                write(file, "roster", line)
            failed: set[int] = set()
            while len(failed) < FAILURES:
                failed.update(rng.choices(flakes, cum_weights=weights))
            if turn == 0:
                first = failed
            elif turn == 3:
                flaked |= first ^ failed
            system = SYSTEMS[(commits + turn) % 3]
            results = [result(ids[test], test, rng) for test in sorted(failed)]
            facts = run(number, commit, system, rng)
            write(file, "run", facts | {"roster": roster, "results": results})
    return {"flaked": sorted(ids[test] for test in flaked)}


def name(rng: Random) -> str:
    return f"{rng.getrandbits(96):024x}"


def run(
    number: int, commit: str, system: tuple[str, str], rng: Random
) -> dict[str, Any]:
    began = datetime(2024, 1, 5) + timedelta(minutes=9 * number)
    run_id = f"{began:%Y%m%d-%H%M%S}000-{rng.getrandbits(32):08x}-1"
    passed = TESTS - FAILURES
    return {
        "id": run_id,
        "at": f"{began.isoformat()}.{rng.randrange(10**9):09}Z",
        "seq": 1,
        "ms": rng.randrange(800_000, 900_000),
        "commit": commit,
        "os": system[0],
        "arch": system[1],
        "command": "pytest -q -n auto",
        "counts": [
            {
                "harness": "pytest",
                "finished": True,
                "totals": [passed, FAILURES, 0],
                "named": [passed, FAILURES],
            }
        ],
        "output": f".flake/logs/{run_id}.log",
    }


def result(test: str, kind: int, rng: Random) -> dict[str, Any]:
    attempt = {"outcome": "failed", "message": words.failure(kind, rng)}
    file = test.partition("::")[0]
    return {"id": test, "harness": "pytest", "file": file, "attempts": [attempt]}


def write(file: TextIO, kind: str, fields: dict[str, Any]) -> None:
    file.write(json.dumps({"v": 1, kind: fields}, separators=(",", ":")) + "\n")
