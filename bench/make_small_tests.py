"""Writes a package with 900 tests so small that pytest's own work is most of a run."""

from pathlib import Path

import words
import workshop

FILES, TESTS = 30, 30

SOURCE = """
class Basket:
    def __init__(self, prices):
        self.prices = list(prices)

    def total(self, tax):
        return sum(with_tax(price, tax) for price in self.prices)


def with_tax(price, tax):
    if price < 0:
        raise ValueError("a price is never negative")
    return price * (100 + tax) // 100
"""
FUNCTION = """

def {name}(basket):
    return basket.total({number})
"""
FIXTURE = """import pytest

from shop import {module}


@pytest.fixture
def basket():
    return {module}.Basket([100, 200])
"""
TEST = """

def test_{name}(basket):
    assert {module}.{name}(basket) == {total}
"""


def make(folder: Path, scale: int) -> dict[str, list[str]]:
    """Writes a git repository with 900 tests for each unit of scale. None fails."""
    for part in ("shop", "tests"):
        (folder / part).mkdir()
        (folder / part / "__init__.py").touch()
    for file in range(FILES * scale):
        module = "_".join(words.module(file))
        source, tests = SOURCE.lstrip(), FIXTURE.format(module=module)
        for number in range(TESTS):
            name = words.phrase(number)
            source += FUNCTION.format(name=name, number=number)
            tests += TEST.format(name=name, module=module, total=300 + 3 * number)
        (folder / "shop" / f"{module}.py").write_text(source)
        (folder / "tests" / f"test_{module}.py").write_text(tests)
    workshop.commit(folder)
    return {}
