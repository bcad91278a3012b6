"""Runs a command, and writes its times, peak memory and exit code to a file.

A child's peak memory starts at its parent's, so the parent is this small program.
"""

import os
import sys
import time

report, *command = sys.argv[1:]
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
seconds = time.perf_counter() - began
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
cpu = usage.ru_utime + usage.ru_stime
with open(report, "w") as file:
    print(seconds, cpu, peak, os.waitstatus_to_exitcode(status), file=file)
