"""Counts a test's attempts, and does what the letter in `$PLAN_<key>` says."""

import os
from collections.abc import Callable


def act(key: str, skip: Callable[[str], object]) -> None:
    with open(os.path.join(os.environ["STATE"], key), "a") as counter:
        letter = os.environ.get(f"PLAN_{key}", "P")[: counter.tell() + 1][-1]
        counter.write(".")
    if letter == "T":
        raise TimeoutError(f"no reply in {os.getpid()} ms")
    if letter == "N":
        raise NameError("no such name")
    if letter == "S":
        skip("not today")
    if letter == "K":
        os.abort()
