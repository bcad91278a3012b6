import pytest
from planted import act


@pytest.mark.parametrize("case", ["""it's "a+b" [1]"""])
def test_pay(case):
    act("pay", pytest.skip)


@pytest.mark.parametrize("case", ["""it's "a+b" [1]"""])
def test_pay_more(case):
    act("more", pytest.skip)


def test_ship():
    act("ship", pytest.skip)
