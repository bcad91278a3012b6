"""Diagnoses real races, and sound concurrent tests in which none should be found.

A case is a line of JSON for a project that is already checked out and installed:

    {"name": "shop", "kind": "race", "dir": "../shop", "test": "test_cart.py::test_total",
     "command": ["python", "-m", "pytest"], "env": {"PYTHONPATH": "src"}}

`kind` is `race` or `sound`, and `group` may name the set that a race belongs to.
`only` may name the factors to try, as in `delay,cpu-load`.
"""

import json
import os
import signal
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import workshop
from workshop import Command, say

TRIES = 10
# A failed test under most runners, under Cargo, and under `timeout`. Other codes mean a wrong command.
FAILED = (1, 101, 124)
# Other people's tests get no network but a loopback.
OFFLINE = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "offline"]


def run(case: Any, command: Command) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "HOME": home}
        return subprocess.run(
            [*OFFLINE, *command],
            cwd=case["dir"],
            env=env | case.get("env", {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )


def diagnose(case: Any, flakehost: Path) -> Any:
    """The result with no history, and how often its command fails."""
    with tempfile.TemporaryDirectory() as state:
        ledger = ["--ledger", f"{state}/runs.jsonl"]
        words = ["diagnose", case["test"], "--json", "--seed=1", *ledger]
        words += ["--factor", case["only"]] if "only" in case else []
        done = run(case, [flakehost, *words, "--", *case["command"]])
        if not done.stdout:
            workshop.fail(f"{case['name']}: {done.stderr}")
        found = json.loads(done.stdout)
        tries = TRIES if found["repro"] and case["kind"] == "race" else 0
        repeats = [run(case, ["bash", "-c", found["repro"]]) for _ in range(tries)]
    found["fails"] = sum(repeat.returncode in FAILED for repeat in repeats)
    say(f"{case['name']} {case['test']}: {json.dumps(found)}")
    return found


def line(found: Any) -> str:
    site = found["site"]
    return f"`{site['file']}:{site['line']}`, {site['margin_ms']} ms" if site else ""


def measure(cases: list[Any], flakehost: Path) -> str:
    # In a background job this signal is ignored, and a test that interrupts its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    own = [case for case in cases if case["kind"] in ("race", "sound")]
    results = [(case, diagnose(case, flakehost)) for case in own]
    races = [
        [
            f"{case['name']} `{case['test'].rpartition('::')[2]}`",
            case.get("group", ""),
            f"`{found['factor']}`" if found["factor"] else "none",
            line(found),
            f"{found['fails']}/{TRIES}" if found["repro"] else "",
            found["invocations"],
        ]
        for case, found in results
        if case["kind"] == "race"
    ]
    heads = ["Race", "Set", "Confirmed", "Line and margin", "Command fails", "Starts"]
    parts = [workshop.table(heads, races)] if races else []
    sound = [(case, found) for case, found in results if case["kind"] == "sound"]
    if sound:
        projects = ", ".join(dict.fromkeys(case["name"] for case, _ in sound))
        confirmed = sum(found["factor"] is not None for _, found in sound)
        starts = statistics.median(found["invocations"] for _, found in sound)
        parts.append(
            f"Of {len(sound)} sound tests of {projects}, {confirmed} had a factor confirmed, "
            f"in a median of {starts:.0f} starts."
        )
        alarms = [
            [
                f"{case['name']} `{case['test'].rpartition('::')[2]}`",
                f"`{found['factor']}`" if found["factor"] else "none",
                line(found),
            ]
            for case, found in sound
            if found["factor"] or found["site"]
        ]
        heads = ["Sound test", "Confirmed", "Line and margin"]
        parts += [workshop.table(heads, alarms)] if alarms else []
    return "\n\n".join(parts)
