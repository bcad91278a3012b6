#!/usr/bin/env python3
"""Tries the oldest supported version of each runner under `run`, `run --shake` and `gate`.

    scripts/runners/try.py FLAKEHOST [RUNNER[=PACKAGE]...]

A runner's package is installed into $FLAKEHOST_TOOLS/versions, unless it is `system`: the one on the path. Give one to
try another version, as in `jest=npm:jest@29.7.0`. It needs npm, micromamba and what scripts/install-runners installs.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from planted import NAMES, SUITES

OLDEST = {
    "ava": "npm:ava@4.0.1",
    "bats": "system",
    "behave": "pip:3.7 behave==1.2.6",
    "bun": "system",
    "ctest": "conda:cmake=3.16",
    "cucumber": "system",
    "cucumber-js": "npm:@cucumber/cucumber@8.0.0",
    "deno": "conda:deno=1.46",
    "exunit": "system",
    "go": "conda:go-nocgo=1.17",
    "jasmine": "npm:jasmine@3.10.0",
    "jest": "npm:jest@27.0.1",
    "minitest": "system",
    "mocha": "npm:mocha@9.0.0",
    "node": "conda:nodejs=18.20",
    "phpunit": "system",
    "playwright": "npm:@playwright/test@1.40.0",
    "pytest": "pip:3.7 pytest==6.0.0",
    "rspec": "system",
    "test-unit": "system",
    "unittest": "pip:3.7",
    "vitest": "npm:vitest@1.6.0",
}

TOOLS = Path(
    os.environ.get("FLAKEHOST_TOOLS") or Path.home() / ".cache/flakehost-tools"
)
# These are the factors for which a plugin adds to the command.
FACTORS = ["order", "repeat", "hash-seed", "random-seed", "parallelism"]


def install(package: str) -> Path:
    """The folder of a package, whose programs are in `bin` or `node_modules/.bin`."""
    kind, _, names = package.partition(":")
    folder = TOOLS / "versions" / re.sub(r"[^\w.]+", "-", package)
    if kind == "system":
        return TOOLS / "node"
    if not (folder / "installed").exists():
        conda = [
            "micromamba",
            "create",
            "--quiet",
            "--yes",
            "--prefix",
            str(folder),
            "--channel",
            "conda-forge",
        ]
        version, *wanted = names.split()
        commands = {
            "npm": [
                [
                    "npm",
                    "install",
                    "--prefix",
                    str(folder),
                    "--no-audit",
                    "--no-fund",
                    "--silent",
                    *names.split(),
                ]
            ],
            "conda": [[*conda, *names.split()]],
            "pip": [
                [*conda, f"python={version}", "pip"],
                [
                    str(folder / "bin/python"),
                    "-m",
                    "pip",
                    "install",
                    "--quiet",
                    "pip",
                    *wanted,
                ],
            ],
        }
        for command in commands[kind]:
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        (folder / "installed").touch()
    return folder


class Trial:
    """One planted suite, and what went wrong with it."""

    def __init__(
        self, flakehost: str, runner: str, installed: Path, folder: Path
    ) -> None:
        command, files = SUITES[runner]
        self.flakehost, self.command = flakehost, shlex.split(command)
        self.project, self.state = folder / "project", folder / "state"
        self.problems: list[str] = []
        path = f"{installed}/bin:{installed}/node_modules/.bin:{os.environ['PATH']}"
        self.env = os.environ | {
            "PATH": path,
            "STATE": str(self.state),
            "NO_COLOR": "1",
            "LC_ALL": "C.UTF-8",
        }
        ignored = "node_modules\n.flake\n*cache*\n_build\ntest-results\nTesting\n"
        for name, text in (
            files | {"package.json": "{}", ".gitignore": ignored}
        ).items():
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_text(text, encoding="utf-8")
        if (installed / "node_modules").exists():
            (self.project / "node_modules").symlink_to(installed / "node_modules")
        self.state.mkdir()
        self.start(
            [
                "sh",
                "-c",
                "git init -q && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm t",
            ]
        )

    def start(self, argv: list[str]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            argv,
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )

    def ask(self, words: list[str], code: int) -> dict[str, Any]:
        done = self.start([self.flakehost, *words, "--json", "--", *self.command])
        document: dict[str, Any] = json.loads(done.stdout or "{}")
        said = done.stdout + done.stderr
        if (
            done.returncode != code
            or " rejects " in said
            or document.get("summary", {}).get("crashed_runs")
        ):
            self.problems.append(
                f"`{shlex.join(words)}` exited with {done.returncode}:\n{done.stderr[-1500:]}{done.stdout[:800]}"
            )
        return document

    def counts(self) -> list[int]:
        files = (self.state / str(at) for at in range(len(NAMES)))
        return [file.stat().st_size if file.exists() else 0 for file in files]

    def run(self) -> None:
        """Every test is found flaky, and each is run by a printed command."""
        tests = self.ask(["run", "-n", "2"], 3).get("tests", [])
        if [test["verdict"] for test in tests] != ["flaky"] * len(NAMES):
            self.problems.append(
                f"`run` found {[(test['id'], test['verdict']) for test in tests]}"
            )
        reached: set[int] = set()
        for test in tests:
            before = self.counts()
            once = (
                (test["repro"] or "false")
                .removeprefix("while ")
                .removesuffix("; do :; done")
            )
            self.start(["sh", "-c", once])
            ran = {at for at, count in enumerate(self.counts()) if count > before[at]}
            reached |= ran
            if not ran:
                self.problems.append(f"this runs no test: {once}")
        self.problems += [
            f"no printed command runs {name!r}"
            for at, name in enumerate(NAMES)
            if at not in reached
        ]

    def shake(self) -> None:
        self.ask(
            [
                "run",
                "--shake",
                "-n",
                "7",
                *(f"--factor={factor}" for factor in FACTORS),
            ],
            0,
        )

    def gate(self) -> None:
        self.start(["sh", "-c", 'rm -rf .flake "$STATE"/*'])
        self.ask(["gate", "--max-failures", str(len(NAMES))], 0)


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    flakehost, failed = str(Path(sys.argv[1]).resolve()), 0
    for word in sys.argv[2:] or OLDEST:
        runner, _, package = word.partition("=")
        if runner not in OLDEST:
            sys.exit(
                f"There is no runner `{runner}`. These are known: {', '.join(OLDEST)}"
            )
        package = package or OLDEST[runner]
        with tempfile.TemporaryDirectory() as folder:
            trial = Trial(flakehost, runner, install(package), Path(folder))
            trial.run()
            trial.shake()
            trial.gate()
        print(
            f"{'FAILED' if trial.problems else 'ok':6} {runner} ({package})",
            *trial.problems,
            sep="\n    ",
            flush=True,
        )
        failed += bool(trial.problems)
    return min(failed, 1)


if __name__ == "__main__":
    sys.exit(main())
