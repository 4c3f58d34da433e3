"""conda with the plugin, beside the same conda without it.

A cold `conda create` has neither packages nor verdicts in its caches, and a repeat has both.
Arguments name other packages than PyTorch's.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from audit_environment import PACKAGES
from measure import DOWNLOADS, ROOT, hold, measure, show, side_by_side

sys.path.append(str(ROOT / "tests"))
from support.conda import Conda, conda_release

SPECS = sys.argv[1:] or PACKAGES
ROUNDS = int(os.environ.get("ROUNDS", "3"))
NOISE = 1.03
"""Two runs of `conda list` differ by about this much."""


def create(conda, *, cold):
    caches = [conda.variables["XDG_CACHE_HOME"], conda.variables["CONDA_PKGS_DIRS"]]
    for folder in [conda.root / "env", *(caches if cold else [])]:
        shutil.rmtree(folder, ignore_errors=True)
    command = [conda.program, "create", "-p", conda.root / "env", "-c", "conda-forge", *SPECS]
    return measure(command, env=conda.variables)


def listing(conda):
    return measure([conda.program, "list", "-p", conda.root / "env"], env=conda.variables)


def ratio(what, condas, job, rounds, at_most):
    print(what)
    costs = side_by_side({name: partial(job, conda) for name, conda in condas.items()}, rounds)
    show(costs)
    return hold("plugin / plain", costs["plugin"].seconds / costs["plain"].seconds, at_most)


def main():
    base = conda_release("newest")
    with tempfile.TemporaryDirectory(dir=DOWNLOADS.parent) as folder:
        condas = {name: Conda(Path(folder, name), base) for name in ("plain", "plugin")}
        for conda in condas.values():
            conda.variables |= {"XDG_CACHE_HOME": conda.root / "cache", "ISAFORGE_CPU": "nehalem"}
        enable = ["isaforge", "conda", "enable", "--conda", condas["plugin"].program]
        subprocess.run([sys.executable, "-m", *enable], check=True, stdout=subprocess.DEVNULL)
        met = [
            ratio("A cold conda create", condas, partial(create, cold=True), ROUNDS, 1.5),
            ratio("A repeat", condas, partial(create, cold=False), ROUNDS, 1.1),
            ratio("conda list", condas, listing, 7 * ROUNDS, NOISE),
        ]
        if not (condas["plugin"].root / "env" / "conda-meta" / "isaforge").exists():
            sys.exit("the plugin gave up, so these figures are not of its work")
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
