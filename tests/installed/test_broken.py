"""A real bug, which the gate must not excuse."""

import unittest


class Till(unittest.TestCase):
    def test_adds(self) -> None:
        self.assertEqual(1 + 1, 3)
