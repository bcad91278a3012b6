"""Tests that depend on each other. pytest and unittest both run these."""

import unittest

SETTINGS = {}


class Order(unittest.TestCase):
    def test_a_victim(self):
        self.assertNotIn("debug", SETTINGS)

    def test_b_sets_currency(self):
        SETTINGS["currency"] = "EUR"

    def test_c_needs_currency(self):
        self.assertIn("currency", SETTINGS)

    def test_d_victim_of_two(self):
        self.assertFalse({"debug", "quiet"} <= SETTINGS.keys())

    def test_e_polluter(self):
        SETTINGS["debug"] = True

    def test_f_other_polluter(self):
        SETTINGS["quiet"] = True
