"""Failures that are not a test's own assertion."""

import os
import unittest


class Closed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        raise OSError("the shop is closed")

    def test_never_runs(self):
        pass


class Expected(unittest.TestCase):
    @unittest.expectedFailure
    def test_fails(self):
        self.fail()

    @unittest.expectedFailure
    def test_surprise(self):
        pass

    def test_whole_process(self):
        if "DIE" in os.environ:
            os._exit(0)
