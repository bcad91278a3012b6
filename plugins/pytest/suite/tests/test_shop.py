"""One test of each kind. The flaky one fails in every second run."""

import os
import unittest
from pathlib import Path

import pytest


def test_pay():
    pass


def test_pay_refund():
    print("FAILED tests/test_ghost.py::test_ghost - only printed")
    assert 1 + 1 == 3


def test_flaky():
    counter = Path(os.environ["STATE"], "flaky")
    with counter.open("a") as file:
        file.write("x")
    if counter.stat().st_size % 2:
        raise TimeoutError("the till did not answer")


@pytest.mark.parametrize("label", ["plain", "1 - 2", "a] - [b", "it's $HOME::x"])
def test_label(label):
    assert "]" not in label, "odd - [label]\nFAILED tests/test_shop.py::test_pay - no"


@pytest.mark.skip(reason="not today")
def test_skipped():
    pass


class Basket(unittest.TestCase):
    def test_starts_empty(self):
        self.assertFalse(hasattr(self, "items"))
        self.items = []
