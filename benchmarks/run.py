"""How much a native `isaforge run` slows a compute-bound command.

Its cost is nearly all a fixed one, at the start, so that is shown too: the shorter a command is,
the more it weighs.
"""

import sys
from functools import partial

from measure import hold, measure, show, side_by_side

TRACED = ["isaforge", "run", "--"]
# A hash chain does the same work each time, where a Python loop varies with memory's layout.
COMPUTE = [
    sys.executable,
    "-c",
    "import hashlib; hashlib.pbkdf2_hmac('sha512', b'', b'', 30_000_000)",
]

costs = side_by_side(
    {
        "alone": partial(measure, COMPUTE),
        "isaforge run": partial(measure, [*TRACED, *COMPUTE]),
        "isaforge run -- true": partial(measure, [*TRACED, "true"]),
    },
    rounds=5,
)
show(costs)
slowdown = 100 * (costs["isaforge run"].seconds / costs["alone"].seconds - 1)
sys.exit(not hold("slower, in per cent", slowdown, at_most=2))
