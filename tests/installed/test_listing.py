"""Depends on the order in which a folder is listed."""

import os
import tempfile
import unittest
from pathlib import Path


class Shelf(unittest.TestCase):
    def test_lists(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name in "ab":
                Path(folder, name).touch()
            self.assertEqual(os.listdir(folder), ["a", "b"])
