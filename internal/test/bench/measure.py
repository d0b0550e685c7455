"""Run a command with its output on stderr, and print its times, its peak memory and the bytes that it moved.

A child's peak starts at its parent's on Linux, so the parent must be this small process.
A command that would rather leave out its start-up writes its own times to the file in BENCH_TIMES.
"""

import json
import os
import sys
import time

start = time.perf_counter()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
moved = {}
if sys.platform == "linux":
    with open(f"/proc/{child}/io") as io:
        counts = io.read().split()
    moved = {"read": int(counts[1]), "wrote": int(counts[3])}
_, status, usage = os.wait4(child, 0)
sample = moved | {
    "wall": time.perf_counter() - start,
    "cpu": usage.ru_utime + usage.ru_stime,
    "peak_mib": usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
}
if os.path.exists(os.environ["BENCH_TIMES"]):
    with open(os.environ["BENCH_TIMES"]) as times:
        sample |= json.load(times)
print(json.dumps(sample))
sys.exit(os.waitstatus_to_exitcode(status))
