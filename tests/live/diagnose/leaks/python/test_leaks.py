"""In each class, the second test leaves state for the first. pytest and unittest both run these."""

import os
import unittest

import shop


class Variable(unittest.TestCase):
    def test_home(self):
        self.assertTrue(shop.DEFAULTS["page"] < 100)

    def test_more(self):
        shop.VISITS.append("export")
        shop.Till.opened += 1
        shop.DEFAULTS.update(sort="price", page=1000)


class Needed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        shop.currency = "none"

    def test_pays(self):
        self.assertNotEqual(shop.currency, "none")

    def test_picks(self):
        shop.currency = "EUR"


class Secret(unittest.TestCase):
    def test_guest(self):
        self.assertTrue("SHOP_PASSWORD" not in os.environ)

    def test_member(self):
        os.environ["SHOP_PASSWORD"] = "hunter" + "2"


class File(unittest.TestCase):
    def test_empty(self):
        self.assertFalse(os.path.exists("out/cart.csv"))

    def test_export(self):
        shop.VISITS.append("export")
        os.mkdir("out")
        for name in ["out/all.csv", "out/cart.csv"]:
            with open(name, "w") as file:
                file.write("1")


class Twice(unittest.TestCase):
    def test_number(self):
        self.assertEqual(next(shop.NUMBERS), 1)
