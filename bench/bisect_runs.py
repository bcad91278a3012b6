#!/usr/bin/env python3
"""Measures the search of `flakehost bisect` beside git-bayesect's, on seeded histories of 64 commits.

Neither runs a test: each asks for a commit, and is told the toss of a coin.
"""

import json
import os
import subprocess

from workshop import ROOT, install, parser, publish, table

PEER = "git-bayesect==1.2"
PEER_HISTORIES = 200
CHANGES = [(0, 1), (0, 0.3), (0, 0.1), (0.05, 0.4)]
# Its own search, which numbers the commits from the newest. It does not end by itself when every commit is flaky.
PEER_SCRIPT = """
import json, random, statistics, sys, warnings
from git_bayesect import Bisector

warnings.simplefilter("ignore")
changes, histories = json.loads(sys.argv[1])
chance = random.Random(1)
for before, after in changes:
    runs, right = [], 0
    for _ in range(histories):
        culprit, search, made = chance.randrange(64), Bisector([1.0] * 64), 0
        while search.distribution.max() < 0.95 and made < 3000:
            at = search.select()
            search.record(at, chance.random() < (after if at <= culprit else before))
            made += 1
        runs.append(made)
        right += int(search.distribution.argmax() == culprit)
    print(f"{statistics.median(runs):g}|{right / histories:.1%} right")
"""


def ours(histories: int) -> list[dict[str, float]]:
    cargo = "cargo test --workspace --test error_rates -- --nocapture --test-threads=1"
    env = {**os.environ, "HISTORIES": str(histories)}
    printed = subprocess.check_output(cargo.split(), cwd=ROOT, env=env, text=True)
    return [
        json.loads(line[line.index("{") :])
        for line in printed.splitlines()
        if "{" in line
    ]


def main() -> None:
    arguments = parser(__doc__, "bisect.md")
    arguments.add_argument("--histories", type=int, default=1000)
    args = arguments.parse_args()
    python = install(args.work, [PEER]) / "python"
    cases = json.dumps([CHANGES, PEER_HISTORIES])
    printed = subprocess.check_output([python, "-c", PEER_SCRIPT, cases], text=True)
    peer: dict[tuple[float, float], str] = dict(
        zip(CHANGES, printed.splitlines(), strict=True)
    )
    rows = []
    for own in filter(lambda own: own.get("commits") == 64, ours(args.histories)):
        before, after = own["before"], own["after"]
        name, result = f"{before:.0%} to {after:.0%}", "right"
        if before == after:
            name, result = f"{before:.0%} throughout", "blame a commit"
        theirs = peer.get((before, after), "|").split("|")
        rows.append([name, own["median"], f"{own['blamed']:.1%} {result}", *theirs])
    heads = [
        "Failure rate",
        "flakehost: runs",
        "Result",
        "git-bayesect: runs",
        "Result",
    ]
    publish(args, table(heads, rows))


if __name__ == "__main__":
    main()
