"""Takes chance out of the guide's race, so that it goes the same way on an idle machine and a loaded one.

A thread runs until it waits or is paused. A worker's pause lasts until the main thread can get no further.
"""

import sys
import threading
import time

real_sleep = time.sleep


def main_thread_waits() -> bool:
    frame = sys._current_frames()[threading.main_thread().ident]
    if frame.f_code is not threading.Condition.wait.__code__:
        return False
    # A thread that has been woken is off the list, even before it gets to run.
    return frame.f_locals.get("waiter") in frame.f_locals["self"]._waiters


def sleep(seconds: float) -> None:
    real_sleep(seconds)
    if threading.current_thread() is not threading.main_thread():
        while not main_thread_waits():
            real_sleep(0.005)


sys.setswitchinterval(1000)
time.sleep = sleep
