"""`isaforge explain` on a log of 1 GB, whose memory must be that of a log a hundredth the size."""

import sys
import tempfile
import uuid
from functools import partial
from pathlib import Path

from measure import hold, measure, show, side_by_side

LINES = (
    f"2024-05-01 10:{n % 60:02}:07.{n * 7919 % 10**6:06} INFO job {uuid.uuid4()} step {n}: "
    f"gcc -O2 -c src/part{n}.c returned status 0\n"
    for n in range(8000)
)
MEGABYTE = "".join(LINES).encode().ljust(10**6)[: 10**6]

with tempfile.TemporaryDirectory() as folder:
    contenders = {}
    for megabytes in (10, 1000):
        log = Path(folder, f"{megabytes}.log")
        with log.open("wb") as stream:
            stream.writelines([MEGABYTE] * megabytes + [b"\nIllegal instruction (core dumped)\n"])
        contenders[f"{megabytes} MB"] = partial(measure, ["isaforge", "explain", log], statuses=[1])
    costs = side_by_side(contenders, rounds=1)
show(costs)
growth = costs["1000 MB"].peak_mb / costs["10 MB"].peak_mb
sys.exit(not hold("memory for 1000 MB / for 10 MB", growth, at_most=1.1))
