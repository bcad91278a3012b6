#!/usr/bin/env python3
"""Diagnoses real order-dependent tests, and checks the culprits and the state that are named.

A case is a line of JSON for a project that is already checked out and installed:

    {"name": "shop", "kind": "order", "dir": "../shop", "test": "test_cart.py::test_home",
     "command": ["python", "-m", "pytest"], "env": {"PYTHONPATH": "src"},
     "factors": ["order"], "culprits": ["test_export"], "state": "DEFAULTS"}

One of `factors` must be confirmed, and the printed command must fail. Where they are given,
each culprit's id must hold one of `culprits`, and some state's name must hold `state`.
`group` may name the set that a case belongs to.
"""

import json
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import races
import workshop


@dataclass
class Result:
    case: Any
    found: Any

    def is_right(self) -> bool:
        factors = {proof["factor"] for proof in self.found["confirmed"]}
        known = self.case.get("culprits") or [""]
        return (
            not factors.isdisjoint(self.case["factors"])
            and self.found["repro_failed"] is True
            and all(
                any(part in test for part in known) for test in self.found["culprits"]
            )
        )

    def names(self) -> list[str]:
        return [leak["name"] for leak in self.found["state"]]

    def has_state(self) -> bool:
        wanted = self.case.get("state") or ""
        return self.is_right() and any(wanted in name for name in self.names())

    def row(self) -> list[object]:
        factor = f"`{self.found['factor']}`" if self.found["factor"] else "none"
        state = ", ".join(f"`{name}`" for name in self.names()) or "not found"
        if (
            "budget" in (self.found["state_not_found"] or "")
            or self.found["unfinished"]
        ):
            state = "out of budget"
        is_other = self.names() and not self.has_state()
        return [
            f"{self.case['name']} `{self.case['test'].rpartition('::')[2]}`",
            self.case.get("group", ""),
            factor + ("" if self.is_right() else " (**missed**)"),
            state + (" (**not the label**)" if is_other else ""),
            self.found["invocations"],
        ]


def totals(name: str, results: list[Result]) -> list[object]:
    def share(hits: int) -> str:
        return f"{hits} of {len(results)} ({hits / len(results):.0%})"

    starts = statistics.median(result.found["invocations"] for result in results)
    right = sum(result.is_right() for result in results)
    named = sum(result.has_state() for result in results)
    return [name, share(right), share(named), f"{starts:g}"]


def measure(cases: list[Any], flakehost: Path) -> str:
    orders = [case for case in cases if case["kind"] == "order"]
    results = [Result(case, races.diagnose(case, flakehost)) for case in orders]
    if not results:
        return ""
    groups = dict.fromkeys(filter(None, (case.get("group") for case in orders)))
    rows = [
        totals(group, [it for it in results if it.case.get("group") == group])
        for group in groups
    ]
    heads = ["Set", "Right", "State named", "Median starts"]
    summary = workshop.table(heads, [*rows, totals("all", results)])
    heads = ["Test", "Set", "Confirmed", "State", "Starts"]
    each = workshop.table(heads, [result.row() for result in results])
    return f"{summary}\n\n{each}\n\n{workshop.machine()}"


def main() -> None:
    parser = workshop.parser(__doc__, "leaked-state.md")
    parser.add_argument("cases", type=Path, help="a file of JSON lines")
    args = parser.parse_args()
    lines = args.cases.read_text(encoding="utf-8-sig").splitlines()
    cases = [json.loads(line) for line in lines if line.strip()]
    workshop.publish(args, measure(cases, workshop.binary(args)))


if __name__ == "__main__":
    main()
