"""One test of each kind. The flaky one fails in every second run."""

import os
import sys
import unittest
from pathlib import Path


class Till(unittest.TestCase):
    def test_coins(self):
        """Knows every coin ... ok"""
        for coin in (1, 3, 5):
            with self.subTest(coin=coin):
                self.assertLess(coin, 2)

    def test_flaky(self):
        marker = Path(os.environ["STATE"], "flaky")
        if not marker.exists():
            marker.touch()
            raise TimeoutError("the till did not answer")
        marker.unlink()

    def test_pay(self):
        print("FAIL", file=sys.stderr)
        self.assertFalse(hasattr(self, "paid"))
        self.paid = True

    def test_pay_refund(self):
        self.assertEqual(1 + 1, 3)

    @unittest.skip("not today")
    def test_skipped(self):
        pass
