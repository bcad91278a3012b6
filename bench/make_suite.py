"""Writes a pytest suite of about half a second, in which one test fails now and then."""

from pathlib import Path

import words
import workshop

FILES, TESTS = 5, 10

TEST = """
def test_{name}():
    rows = [{{"id": n, "price": n * {number} % 97}} for n in range(300)]
    assert json.loads(json.dumps(rows)) == rows
"""
FLAKE = """import os
from pathlib import Path


def test_every_fifth_run_fails():
    with Path(os.environ["COUNTER"]).open("a") as counter:
        counter.write(".")
        assert counter.tell() % 5
"""


def make(folder: Path, scale: int) -> dict[str, list[str]]:
    """Writes the suite as a git repository. The scale is in how often it is run."""
    (folder / "tests").mkdir()
    for file in range(FILES):
        numbers = range(file * TESTS, (file + 1) * TESTS)
        tests = (TEST.format(name=words.phrase(n), number=n) for n in numbers)
        path = folder / "tests" / f"test_{words.AREAS[file]}.py"
        path.write_text("import json\n\n" + "\n".join(tests))
    (folder / "tests" / "test_flake.py").write_text(FLAKE)
    workshop.commit(folder)
    return {"flaky": ["tests/test_flake.py::test_every_fifth_run_fails"]}
