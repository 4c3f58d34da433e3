"""What a bundle's loader adds to an import and to a call, beside the plain wheel that it picks."""

import statistics
import sys
import tempfile
from pathlib import Path

from measure import ROOT, hold

from isaforge.isa.host import host_cpu
from isaforge.wheels.bundle import bundle_wheels

sys.path.insert(0, str(ROOT / "tests"))
from support.extensions import Environment, level_wheel

ROUNDS = 101
CALLS = 5000

# Timed inside the process, since Python's own start varies by more than the loader takes.
TIMED = f"""
from time import perf_counter
start = perf_counter()
import demo
imported = perf_counter()
import timeit
batches = timeit.repeat("demo.level()", globals=globals(), number={CALLS}, repeat=20)
print(imported - start, min(batches) / {CALLS})
"""


def installed(folder, wheel):
    environment = Environment(folder)
    environment.pip("install", "--no-index", wheel)
    return environment


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    (bundle,) = bundle_wheels([level_wheel(folder, n) for n in (1, 2, 3)], folder / "dist").wheels
    plain = level_wheel(folder / "one", min(host_cpu().level, 3), labelled=False)
    contenders = {
        "plain": installed(folder / "plain", plain),
        "bundle": installed(folder / "bundle", bundle),
    }
    runs = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, environment in contenders.items():
            runs[name].append([float(word) for word in environment.output(TIMED).split()])

import_ms = {name: 1e3 * statistics.median(run[0] for run in runs[name]) for name in runs}
call_ns = {name: 1e9 * min(run[1] for run in runs[name]) for name in runs}
for name in runs:
    print(f"{name:6}  import {import_ms[name]:6.3f} ms  call {call_ns[name]:6.1f} ns")
met = [
    hold("ms added to an import", import_ms["bundle"] - import_ms["plain"], at_most=1),
    # Both call the same C function directly. The margin is for the clock's noise.
    hold("a call, bundle / plain", call_ns["bundle"] / call_ns["plain"], at_most=1.05),
]
sys.exit(not all(met))
