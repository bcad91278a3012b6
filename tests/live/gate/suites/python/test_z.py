import pytest
from planted import act


def test_last():
    act("last", pytest.skip)
