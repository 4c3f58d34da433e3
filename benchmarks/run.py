"""How much a native `isaforge run` slows a compute-bound command.

A shared machine's speed drifts by far more than 2% between two runs. So the two commands share one
core at the same moment, and their CPU times are compared; isaforge's includes its command's. Nearly
all of its cost is a fixed one, at the start: the shorter a command is, the more that weighs.
"""

import os
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from measure import hold, measure, show, side_by_side

TRACED = ["isaforge", "run", "--"]
# A hash chain does the same work each time, where a Python loop varies with memory's layout.
COMPUTE = [
    sys.executable,
    "-c",
    "import hashlib; hashlib.pbkdf2_hmac('sha512', b'', b'', 20_000_000)",
]
ONE_CORE = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]


def slowdown():
    with ThreadPoolExecutor(2) as pool:
        alone, traced = pool.map(measure, [[*ONE_CORE, *COMPUTE], [*ONE_CORE, *TRACED, *COMPUTE]])
    show({"alone": alone, "isaforge run": traced})
    return 100 * (traced.cpu_seconds / alone.cpu_seconds - 1)


show(side_by_side({"isaforge run -- true": partial(measure, [*TRACED, "true"])}, rounds=11))
per_cent = statistics.median(slowdown() for _ in range(3))
sys.exit(not hold("slower, in per cent", per_cent, at_most=2))
