"""Run a command, and print its wall time, CPU time and peak memory. Its output goes to a file.

A process of its own, because a child's peak memory is never less than its parent's was.
"""

import os
import sys
import time

output, *command = sys.argv[1:]
to_file = (os.POSIX_SPAWN_OPEN, 1, output, os.O_WRONLY | os.O_TRUNC, 0)
began = time.perf_counter()
_, status, used = os.wait4(
    os.posix_spawn(command[0], command, os.environ, file_actions=[to_file]), 0
)
wall = time.perf_counter() - began
print(wall * 1000, (used.ru_utime + used.ru_stime) * 1000, used.ru_maxrss * 1024 / 1e6)
sys.exit(os.waitstatus_to_exitcode(status))
