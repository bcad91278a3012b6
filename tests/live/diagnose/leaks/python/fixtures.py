"""Only pytest runs these."""

import pytest


@pytest.fixture(scope="module")
def cart():
    return {"items": []}


def test_empty(cart):
    assert not cart["items"]


def test_add(cart):
    cart["items"].append("pear")
