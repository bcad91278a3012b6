"""One flake for each factor but order. pytest and unittest both run these."""

import locale
import os
import random
import socket
import time
import unittest
from datetime import date, datetime
from pathlib import Path

SEEN = []
STRETCH = int(os.environ["STRETCH"])


class Planted(unittest.TestCase):
    def test_repeat(self):
        SEEN.append("order")
        self.assertEqual(len(SEEN), 1)

    def test_hash_seed(self):
        self.assertEqual("".join({"a", "b"}), os.environ["SET_ORDER"])

    def test_random_seed(self):
        self.assertLess(random.random(), 0.7)

    def test_timezone(self):
        self.assertEqual(datetime.fromtimestamp(0).hour, 0)

    def test_locale(self):
        locale.setlocale(locale.LC_NUMERIC, "")
        self.assertEqual(locale.str(1.5), "1.5")

    def test_clock(self):
        today = date.today()
        self.assertGreater(today.replace(year=today.year + 1), today)

    def test_parallelism(self):
        lock = Path(os.environ["STATE"], "lock")
        lock.mkdir()
        time.sleep(0.5 * STRETCH)
        lock.rmdir()

    def test_network(self):
        socket.create_connection(("127.0.0.1", int(os.environ["PORT"]))).close()

    def test_cpu_load(self):
        for _ in range(10 * STRETCH):
            started = time.monotonic()
            time.sleep(0.005)
            self.assertLess(time.monotonic() - started, 0.055)
