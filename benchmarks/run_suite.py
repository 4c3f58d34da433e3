"""A real test suite as an older CPU, beside the same suite run plainly and under QEMU.

The suite is part of numpy's. As an older CPU it also gets numpy's older kernels, which counts
against isaforge. `--quick` leaves out QEMU, which takes many minutes.
"""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from environments import python_with
from measure import hold, measure, show, side_by_side

CPU = "haswell"
PARTS = ["linalg", "fft", "polynomial", "ma", "random", "lib", "matrixlib"]

python = python_with("numpy==2.4.6", "pytest", "hypothesis")
SUITE = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-m", "not slow", "--pyargs"]
SUITE += [f"numpy.{part}" for part in PARTS]
AS_CPU = ["isaforge", "run", "--cpu", CPU]

with tempfile.TemporaryDirectory() as folder:
    cache = Path(folder, "cache")
    # An idle BLAS thread spins, which would count as work.
    env = {"XDG_CACHE_HOME": cache, "OPENBLAS_NUM_THREADS": 1, "PYTHONDONTWRITEBYTECODE": ""}
    run = partial(measure, env=env, cwd=folder)

    def cold():
        shutil.rmtree(cache, ignore_errors=True)
        return run([*AS_CPU, "--", *SUITE])

    run([*SUITE, "--collect-only"])
    contenders = {
        "native": partial(run, SUITE),
        "cold cache": cold,
        "warm cache": partial(run, [*AS_CPU, "--", *SUITE]),
    }
    costs = side_by_side(contenders, rounds=1 if "--quick" in sys.argv else 3)
    show(costs)
    if "--quick" not in sys.argv:
        # As a Haswell, QEMU 7.2 crashes in numpy's sort for AVX2. Some tests may fail there too.
        emulated = ["isaforge", "run", "--cpu", "nehalem", "--emulate", "--", *SUITE]
        costs["QEMU"] = run(emulated, statuses=(0, 1))
        show({"QEMU": costs["QEMU"]})


ratios = {name: cost.seconds / costs["native"].seconds for name, cost in costs.items()}
if "QEMU" in ratios:
    print(f"QEMU, times native: {ratios['QEMU']:.3g}")
if costs["native"].seconds < 20:
    print("The suite took less than 20 s, so isaforge's start weighs more than it should.")
met = [
    hold("warm cache, times native", ratios["warm cache"], at_most=1.15),
    hold("cold cache, times native", ratios["cold cache"], at_most=1.5),
]
sys.exit(not all(met))
