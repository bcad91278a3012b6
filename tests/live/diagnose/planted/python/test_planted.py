"""One flake for each factor but order. pytest and unittest both run these."""

import locale
import os
import random
import signal
import socket
import subprocess
import time
import unittest
from datetime import date, datetime
from pathlib import Path

SEEN = []
# A pause ends with this signal, which a machine that is merely slow never sends.
RESUMES: list[int] = []
signal.signal(signal.SIGCONT, lambda number, _: RESUMES.append(number))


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
        program = Path("/proc/self/comm").read_text().strip()
        self.assertEqual(
            int(subprocess.check_output([os.environ["COUNT_COPIES"], program])), 1
        )

    def test_network(self):
        socket.create_connection(("127.0.0.1", int(os.environ["PORT"]))).close()

    def test_cpu_load(self):
        time.sleep(0.3)
        self.assertFalse(bool(RESUMES))
