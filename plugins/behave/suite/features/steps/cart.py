import os
from pathlib import Path
from typing import Any

from behave import given


@given("a price of {price:d}")
def check_price(context: Any, price: int) -> None:
    print("some output")
    assert price == 2, f"{price} is not 2"


@given("a shaky network")
def connect(context: Any) -> None:
    flag = Path(os.environ["STATE"], "flaky")
    if not flag.exists():
        flag.touch()
        raise OSError("connection refused")


@given("no carrier")
def skip(context: Any) -> None:
    context.scenario.skip()
