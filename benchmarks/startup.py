"""How long `isaforge cpu` takes to start, beside the two libraries that it prints with."""

import sys
from functools import partial

from measure import hold, measure, show, side_by_side

costs = side_by_side(
    {
        "isaforge cpu": partial(measure, ["isaforge", "cpu"]),
        "imports": partial(measure, [sys.executable, "-c", "import click, rich.console"]),
    },
    rounds=21,
)
show(costs)
ratio = costs["isaforge cpu"].seconds / costs["imports"].seconds
sys.exit(not hold("isaforge cpu / imports", ratio, at_most=2))
