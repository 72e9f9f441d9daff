"""Run a command, and write its seconds and peak memory to a file: stopwatch.py FILE COMMAND...

A process of its own, because a child's peak is never below the size of the process that started it.
"""

import os
import sys
import time

report, *command = sys.argv[1:]
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
seconds = time.perf_counter() - began
units_in_a_megabyte = 2**10
if sys.platform == "darwin":
    units_in_a_megabyte = 2**20
with open(report, "w") as file:
    print(seconds, usage.ru_maxrss / units_in_a_megabyte, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
