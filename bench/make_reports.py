"""Writes a history of pytest's JUnit reports, with flakes, regressions and fixes."""

from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from xml.sax.saxutils import escape, quoteattr

import words

TESTS, FLAKES, REGRESSIONS, FIXES = 2000, 40, 5, 4


def make(folder: Path, scale: int) -> dict[str, list[str]]:
    """Writes 200 reports for each unit of scale. Returns the ids by their verdict."""
    rng, runs = Random(1), 200 * scale
    odd = rng.sample(range(TESTS), FLAKES + REGRESSIONS + FIXES + 30)
    flaky, broken = odd[:FLAKES], odd[FLAKES : FLAKES + REGRESSIONS]
    fixed, skipped = odd[FLAKES + REGRESSIONS : -30], set(odd[-30:])
    failing: dict[int, set[int] | range] = {}
    for test in flaky:
        failing[test] = set(rng.sample(range(runs), rng.randint(3, 40) * scale))
    for test in broken:
        failing[test] = range(rng.randrange(runs // 2, runs * 9 // 10), runs)
    for test in fixed:
        failing[test] = range(rng.randrange(runs // 10, runs // 2))

    openings = [opening(words.pytest_id(test)) for test in range(TESTS)]
    for run in range(runs):
        failed = {test for test, when in failing.items() if run in when}
        cases = []
        for test, start in enumerate(openings):
            start += f' time="{rng.expovariate(30):.3f}"'
            if test in failed:
                cases.append(f"{start}>{failure(test, rng)}</testcase>")
            elif test in skipped:
                skip = '<skipped type="pytest.skip" message="needs a GPU">needs a GPU</skipped>'
                cases.append(f"{start}>{skip}</testcase>")
            else:
                cases.append(f"{start} />")
        began = datetime(2026, 1, 5) + timedelta(minutes=47 * run)
        (folder / f"run-{run:04}.xml").write_text(
            '<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests">'
            f'<testsuite name="pytest" errors="0" failures="{len(failed)}" skipped="{len(skipped)}" '
            f'tests="{TESTS}" time="{rng.uniform(60, 75):.3f}" timestamp="{began.isoformat()}+00:00" '
            f'hostname="runner">{"".join(cases)}</testsuite></testsuites>'
        )
    planted = {"flaky": flaky, "broken": broken, "fixed": fixed}
    return {
        verdict: sorted(map(words.pytest_id, tests))
        for verdict, tests in planted.items()
    }


def opening(test: str) -> str:
    file, *classes, name = test.split("::")
    classname = ".".join([file.removesuffix(".py").replace("/", "."), *classes])
    return f'<testcase classname="{classname}" name="{name}"'


def failure(test: int, rng: Random) -> str:
    file, *_, name = words.pytest_id(test).split("::")
    message = words.failure(test, rng)
    traceback = (
        f"client = <Client at 0x7f{rng.getrandbits(40):010x}>\n\n"
        f"    def {name.partition('[')[0]}(client):\n"
        "        order = client.post('/orders', json=ORDER)\n"
        ">       assert wait_for(order).state == 'paid'\n"
        + "".join(f"E       {line}\n" for line in message.splitlines())
        + f"\n{file}:{test % 300 + 12}: Error"
    )
    return f"<failure message={quoteattr(message)}>{escape(traceback)}</failure>"
