#!/usr/bin/env python3
"""Tries `flakehost init` and then `flakehost run -n 2` on real projects, with no help.

flakehost must name as many tests as the project's own runner counts. The tests run with no
network but a loopback, which needs the right to make a user namespace.

A case is a line of JSON for a project that is checked out and has its dependencies:

    {"name": "acme/shop", "ecosystem": "Python", "dir": "../shop", "runner": "pytest",
     "reference": ".venv/bin/pytest", "last": false}

`reference` runs the tests without flakehost, and `runner` says how to count them in its output.
`last` marks a project that was chosen after flakehost had been tuned on the others.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import workshop

SHARE_WANTED = 0.9
OFFLINE = ["unshare", "-rn", "sh", "-c", 'ip link set lo up; exec "$@"', "-"]

# Each runner's count of its tests, and of those among them that did not run. The numbers that
# a pattern finds add up, and a match with no number counts as one.
COUNTS = {
    "pytest": (r"(\d+) (?:passed|failed|errors?|xpassed)\b(?=.* in [\d.]+s)", ""),
    "unittest": (r"^Ran (\d+) tests?", r"\bskipped=(\d+)"),
    "mocha": (r"^ +(\d+) (?:passing|failing)", ""),
    "jest": (r"^Tests: .*?(\d+) total", r"^Tests: .*?(\d+) skipped"),
    "vitest": (r"Tests .*\((\d+)\)$", r"Tests .*?(\d+) skipped"),
    "ava": (r"^ +(\d+) tests? (?:passed|failed)", ""),
    "jasmine": (r"^(\d+) specs?,", r"(\d+) pending spec"),
    "tap": (r"^(?:not )?ok \d+(?!.*# (?:skip|SKIP))", ""),
    "go": (r"^ *--- (?:PASS|FAIL)", ""),
    "cargo": (r"(\d+) (?:passed|failed);", ""),
    "rspec": (r"^(\d+) examples", r"(\d+) pending$"),
    "ruby": (
        r"^(\d+) (?:runs|tests), \d+ assertions",
        r"(\d+) (?:skips|omissions|pendings)",
    ),
    "phpunit": (r"^OK \((\d+) tests|^Tests: (\d+)", r"(?:Skipped|Incomplete): (\d+)"),
    "exunit": (r"(\d+) (?:doc)?tests?,", r"(\d+) (?:skipped|excluded)"),
}


def run(folder: Path, *command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [*OFFLINE, *command],
        cwd=folder,
        env=os.environ | {"NO_COLOR": "1", "LANG": "C.UTF-8"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )


def count(pattern: str, output: str) -> int:
    found = re.finditer(pattern, output, re.MULTILINE) if pattern else iter([])
    return sum(int(next(filter(None, match.groups()), 1)) for match in found)


def counted_by_runner(case: Any, folder: Path) -> int:
    own = run(folder, "sh", "-c", case["reference"])
    tests, unrun = (count(it, own.stdout + own.stderr) for it in COUNTS[case["runner"]])
    if not tests:
        workshop.fail(f"{case['name']} ran no tests:\n{own.stdout}{own.stderr}")
    return tests - unrun


def named_by_flakehost(flakehost: Path, folder: Path) -> tuple[str, int]:
    """The command that `init` chose, and how many tests two whole runs of it had."""
    shutil.rmtree(folder / ".flake", ignore_errors=True)
    written = run(folder, flakehost, "init", "--force", "--json")
    if written.returncode:
        return "none", 0
    ran = run(folder, flakehost, "run", "-n", "2", "--json")
    summary = json.loads(ran.stdout)["summary"] if ran.stdout else {"runs": 0}
    is_whole = summary["runs"] >= 2 and not summary["crashed_runs"]
    command = json.loads(written.stdout)["command"]
    return f"`{command}`", summary["tests"] if is_whole else 0


def main() -> int:
    parser = workshop.parser(__doc__, "projects.md")
    parser.add_argument("cases", type=Path, help="a file of cases")
    args = parser.parse_args()
    flakehost, right = workshop.binary(args), 0
    rows: list[list[object]] = []
    for case in map(json.loads, args.cases.read_text().splitlines()):
        folder = args.cases.parent / case["dir"]
        commit = run(folder, "git", "rev-parse", "--short", "HEAD").stdout.strip()
        expected = counted_by_runner(case, folder)
        command, named = named_by_flakehost(flakehost, folder)
        right += named == expected
        name = f"{case['name']} at {commit}" + (" †" if case.get("last") else "")
        found = named if named == expected else f"{named} (**missed**)"
        rows.append([name, case["ecosystem"], command, expected, found])
        workshop.say(" ".join(map(str, rows[-1])))
    heads = ["Project", "Ecosystem", "`init` chose", "The runner counts", "`run` has"]
    total = f"{right} of {len(rows)} are right."
    workshop.publish(args, f"{workshop.table(heads, rows)}\n\n{total}")
    return 0 if right >= SHARE_WANTED * len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
