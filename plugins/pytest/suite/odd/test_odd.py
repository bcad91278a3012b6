"""Tests that get more than one verdict, or an unusual one.

>>> 1 + 1
3
"""

import subprocess
import sys
import time
import unittest

import pytest


@pytest.fixture
def lease():
    yield
    raise OSError("lease still held")


def test_teardown(lease):
    pass


def test_body_and_teardown(lease):
    assert [1] == [2]


@pytest.mark.xfail
def test_expected():
    raise ValueError


@pytest.mark.xfail(strict=True)
def test_surprise():
    pass


@pytest.mark.timeout(0.1)
def test_slow():
    time.sleep(30)


def test_starts_pytest(tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_inner(): assert False")
    subprocess.run([sys.executable, "-m", "pytest", "-v"], cwd=tmp_path, check=False)
    raise RuntimeError("after the inner run")


class Sizes(unittest.TestCase):
    def test_fits(self):
        for size in (3, 12):
            with self.subTest(size=size):
                self.assertLess(size, 10)
