import unittest

from planted import act


class Shop(unittest.TestCase):
    def test_pay(self):
        """It's "a+b" [1]"""
        with self.subTest("""it's "a+b" [1]"""):
            act("pay", self.skipTest)

    def test_pay_more(self):
        act("more", self.skipTest)

    def test_ship(self):
        act("ship", self.skipTest)

    def test_z_last(self):
        act("last", self.skipTest)
