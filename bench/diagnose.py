#!/usr/bin/env python3
"""Diagnoses real flakes beside detect-test-pollution, and sets shaken runs against plain.

The flakes are labelled in IDoFT, the International Dataset of Flaky Tests. The exit code
is 1 when flakehost names a wrong factor or culprit, or needs more starts than its peer.

With --cases, it measures the tests of that file instead. races.py and orders.py have its format.
"""

import argparse
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orders
import races
import workshop
from workshop import Package, say

PEERS = ["detect-test-pollution==1.2.0", "pytest==9.2.0", "python-dateutil==4.0.0"]
PYTEST = ["python", "-m", "pytest", "-q"]
SUITES = {
    "six": ("1.17.0", "test_six.py"),
    "freezegun": ("1.1.0", "tests"),
    "mccabe": ("0.6.1", "test_mccabe.py"),
    "RandomFileTree": ("1.2.0", "randomfiletree/test/test_core.py"),
}


@dataclass
class Flake:
    package: str
    test: str
    factor: str
    # What the id of a right culprit holds.
    culprit: str = ""


FLAKES = [
    Flake("six", "test_six.py::test_lazy", "order", "test_move_items[html_parser]"),
    Flake("six", "test_six.py::test_lazy", "repeat"),
    Flake("freezegun", "tests/test_datetimes.py::test_min_and_max", "order", "cpython"),
    Flake("freezegun", "tests/test_class_import.py::test_import_after_start", "repeat"),
    Flake(
        "mccabe",
        "test_mccabe.py::RegressionTests::test_max_complexity_is_always_an_int",
        "order",
        "McCabeTestCase",
    ),
    Flake(
        "RandomFileTree",
        "randomfiletree/test/test_core.py::TestTreeCreation::test_create_random_dirs",
        "random-seed",
    ),
]

# Counts the starts of pytest, whoever makes them.
COUNTER = """import sys
if "pytest" in sys.orig_argv or "-mpytest" in sys.orig_argv:
    with open(".starts", "a") as file:
        file.write(".")
"""


def ask(package: Package, flakehost: Path, *arguments: str) -> Any:
    suite = SUITES[package.folder.name][1]
    return json.loads(
        package.run(flakehost, *arguments, "--json", "--", *PYTEST, suite).stdout
    )


def peer(package: Package, flake: Flake) -> tuple[int, bool]:
    """Its starts of pytest, and whether it named a right culprit."""
    counter = package.folder / ".counter"
    counter.mkdir(exist_ok=True)
    (counter / "sitecustomize.py").write_text(COUNTER)
    starts = package.folder / ".starts"
    starts.write_text("")
    given = ["--failing-test", flake.test, "--tests", SUITES[flake.package][1]]
    said = package.run(
        "env", f"PYTHONPATH={counter}", "detect-test-pollution", *given
    ).stdout
    named = re.search(r"the polluting test is: (.*)", said)
    return len(starts.read_text()), bool(named and flake.culprit in named[1])


def diagnose(
    package: Package, flakehost: Path, flake: Flake
) -> tuple[list[object], bool]:
    say(f"diagnosing {flake.test}")
    found = ask(package, flakehost, "diagnose", flake.test, "--seed=1", "--budget=20m")
    factors = [proof["factor"] for proof in found["confirmed"]]
    is_right = flake.factor in factors
    search = theirs = ""
    if flake.culprit:
        is_right &= [flake.culprit in test for test in found["culprits"]] == [True]
        starts, named = peer(package, flake)
        search, theirs = (
            found["search_invocations"],
            str(starts) if named else "gives up",
        )
        is_right &= not named or found["search_invocations"] <= starts
    name = f"{flake.package} `{flake.test.rpartition('::')[2]}`"
    factor = f"`{flake.factor}`{'' if is_right else ' (**missed**)'}"
    return [name, factor, search, found["invocations"], theirs], is_right


def flakes_found(package: Package, flakehost: Path, *options: str) -> int:
    say(f"{package.folder.name}: run {' '.join(options)}")
    report = ask(package, flakehost, "run", *options)
    return sum(test["verdict"] == "flaky" for test in report["tests"])


def measure_cases(args: argparse.Namespace) -> None:
    lines = args.cases.read_text(encoding="utf-8-sig").splitlines()
    cases = [json.loads(line) for line in lines if line.strip()]
    flakehost = workshop.binary(args)
    for page, module in [("races.md", races), ("leaked-state.md", orders)]:
        args.page = args.page.with_name(page)
        if figures := module.measure(cases, flakehost):
            workshop.publish(args, figures)


def main() -> int:
    parser = workshop.parser(__doc__, "diagnose.md")
    parser.add_argument("--cases", type=Path, help="a file of JSON lines")
    args = parser.parse_args()
    if args.cases:
        measure_cases(args)
        return 0
    flakehost, programs = workshop.binary(args), workshop.install(args.work, PEERS)

    def fresh(name: str) -> Package:
        return Package.unpack(args.work, programs, name, SUITES[name][0])

    results = [diagnose(fresh(flake.package), flakehost, flake) for flake in FLAKES]
    heads = [
        "Flake",
        "Factor",
        "Starts to the culprit",
        "All starts",
        "detect-test-pollution",
    ]
    ways = [["-n10", "--shake", "--seed=1"], ["-n10"], ["-n100"]]
    found = [
        [
            f"{name} {version}",
            *(flakes_found(fresh(name), flakehost, *way) for way in ways),
        ]
        for name, (version, _) in SUITES.items()
    ]
    tables = [
        workshop.table(heads, [row for row, _ in results]),
        workshop.table(
            ["Flaky tests found in", "10 shaken runs", "10 plain", "100 plain"], found
        ),
    ]
    workshop.publish(args, "\n\n".join(tables))
    return int(not all(is_right for _, is_right in results))


if __name__ == "__main__":
    sys.exit(main())
