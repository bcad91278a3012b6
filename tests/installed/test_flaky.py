"""Fails on every other run, the first included."""

import os
import unittest
from pathlib import Path


class Freezer(unittest.TestCase):
    def test_thaws(self) -> None:
        counter = Path(os.environ["STATE"], "runs")
        with counter.open("a") as file:
            file.write("x")
        self.assertTrue(counter.stat().st_size % 2 == 0, "still frozen")
