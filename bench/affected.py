#!/usr/bin/env python3
"""Plants breaking edits in published packages, and audits each selector's choice.

It needs Python 3.12 or later, for diffcone's recorder. The exit code is 1 when flakehost
misses a test.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import edits
import workshop
from workshop import Package, fail, say

PEERS = ["diffcone==0.5.0", "pytest-testmon==2.4.2", "pytest==9.2.0"]
PACKAGES = {"toolz": "1.2.0", "boltons": "26.2.0"}
PYTEST = ["python", "-m", "pytest", "-q", "--continue-on-collection-errors"]
# An edit that makes a test loop for ever is left out.
PATIENCE = 30


@dataclass
class Tally:
    shares: list[float] = field(default_factory=list)
    missed_tests: int = 0
    edits_with_a_miss: int = 0


def listed(output: str) -> set[str]:
    """The tests that `--collect-only -q` names, and the files that it cannot load."""
    ids = output.partition("\n\n")[0].splitlines()
    return {line for line in ids if "::" in line} | failures(output)


def failures(output: str) -> set[str]:
    return set(
        re.findall(
            r"^(?:FAILED|ERROR) (\S+?(?:\[.*?\])?)(?: - .*)?$", output, re.MULTILINE
        )
    )


def selectors(package: Package, flakehost: Path) -> dict[str, Callable[[], set[str]]]:
    """Has each selector record the package. Each function gives the tests selected now."""
    data, saved = package.folder / ".testmondata", package.folder / ".testmon-saved"
    package.run(*PYTEST, "--testmon").check_returncode()
    data.rename(saved)
    package.run("diffcone", "collect").check_returncode()
    package.run(flakehost, "affected", "record", "--", *PYTEST).check_returncode()

    def ours() -> set[str]:
        plan = ["affected", "plan", "--json", "--allow-incomplete-discovery"]
        answer = json.loads(package.run(flakehost, *plan, "--", *PYTEST).stdout)
        return {test["id"] for test in answer["selected"]}

    def diffcone() -> set[str]:
        plan = "plan --base HEAD --head WORKTREE --discover pytest --evidence auto"
        answer = json.loads(package.run("diffcone", *plan.split()).stdout)
        return {target["runner_id"] for target in answer["selected_targets"]}

    def testmon() -> set[str]:
        for stale in package.folder.glob(".testmondata*"):
            stale.unlink()
        shutil.copy(saved, data)
        options = ["--testmon", "--testmon-nocollect", "--collect-only"]
        return listed(package.run(*PYTEST, *options).stdout)

    return {"flakehost": ours, "diffcone": diffcone, "pytest-testmon": testmon}


def covered(selected: set[str], tests: set[str]) -> set[str]:
    """A file or a test without its parameters stands for all that is in it."""
    files = {test.partition("::")[0] for test in selected}
    return {
        test
        for test in tests
        if {test, test.partition("[")[0], test.partition("::")[0]} & selected
        or test in files
    }


def write(file: Path, source: bytes) -> None:
    """Python takes a file of the same size and second for the one that it compiled."""
    later = max(time.time(), file.stat().st_mtime) + 2
    file.write_bytes(source)
    os.utime(file, (later, later))


def broken_by(package: Package) -> set[str]:
    try:
        return failures(
            package.run(*PYTEST, "--tb=no", "-rfE", timeout=PATIENCE).stdout
        )
    except subprocess.TimeoutExpired:
        return set()


def audit(
    package: Package, flakehost: Path, wanted: int
) -> tuple[int, dict[str, Tally]]:
    tests = listed(package.run(*PYTEST, "--collect-only").stdout)
    select = selectors(package, flakehost)
    tallies = {name: Tally() for name in select}
    files = (package.folder / package.folder.name).rglob("*.py")
    sources = [file for file in files if "tests" not in file.parent.parts[-2:]]
    for edit in edits.shuffled(sources, Random(1)):
        source = edit.file.read_bytes()
        write(edit.file, edit.applied(source))
        failed = broken_by(package)
        for name, tally in tallies.items() if failed else ():
            selected = select[name]()
            missed = failed - covered(selected, failed)
            tally.shares.append(len(covered(selected, tests)) / len(tests))
            tally.missed_tests += len(missed)
            tally.edits_with_a_miss += bool(missed)
            say(
                f"{edit}: {name} selects {tally.shares[-1]:.0%}, misses {sorted(missed)[:3]}"
            )
        write(edit.file, source)
        if len(tallies["flakehost"].shares) == wanted:
            return len(tests), tallies
    fail(f"fewer than {wanted} edits break {package.folder.name}")


def main() -> int:
    parser = workshop.parser(__doc__, "affected.md")
    parser.add_argument("--edits", type=int, default=55, help="for each package")
    parser.add_argument("--python", default="python3.12", help="default: %(default)s")
    args = parser.parse_args()
    flakehost = workshop.binary(args)
    programs = workshop.install(args.work, PEERS, args.python)
    rows, misses = [], 0
    for name, version in PACKAGES.items():
        package = Package.unpack(args.work, programs, name, version)
        tests, tallies = audit(package, flakehost, args.edits)
        misses += tallies["flakehost"].missed_tests
        about = f"{name} {version}: {tests} tests, {args.edits} edits"
        for selector, tally in tallies.items():
            share = f"{sum(tally.shares) / len(tally.shares):.1%}"
            rows.append(
                [about, selector, share, tally.missed_tests, tally.edits_with_a_miss]
            )
            about = ""
    heads = [
        "Package",
        "Selector",
        "Tests selected",
        "Tests missed",
        "Edits with a miss",
    ]
    workshop.publish(args, workshop.table(heads, rows))
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
