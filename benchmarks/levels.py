"""The numeric example's speed at each level that this machine runs: why anyone would want v3."""

import subprocess
import sys
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

from measure import ROOT, measure, show, side_by_side

from isaforge.builder.pipeline import BuildOptions, build
from isaforge.isa.features import LEVELS
from isaforge.isa.host import host_cpu
from isaforge.spec.model import RUNNING_PYTHON, SpecTests
from isaforge.spec.reader import read_spec

WORK = "import mandelbrot; print(mandelbrot.count(2048, 1024, 1000))"


def main():
    levels = tuple(level for level in LEVELS if level <= host_cpu().level)
    spec = read_spec(ROOT / "variants" / "mandelbrot.yaml")
    spec = replace(spec, levels=levels, pythons=(RUNNING_PYTHON,), test=SpecTests())
    options = BuildOptions(only="wheel", benchmark=False)
    result = build(spec, ROOT / ".cache" / "bench-levels", options)
    command = [sys.executable, "-S", "-c", WORK]
    with tempfile.TemporaryDirectory() as scratch:
        folders = {f"v{each.job.level}": Path(scratch, str(each.job)) for each in result.builds}
        for each, folder in zip(result.builds, folders.values(), strict=True):
            with zipfile.ZipFile(each.path) as wheel:
                wheel.extractall(folder)
        answers = {subprocess.check_output(command, cwd=folder) for folder in folders.values()}
        if len(answers) != 1:
            raise SystemExit(f"the levels disagree: {answers}")
        contenders = {name: lambda f=f: measure(command, cwd=f) for name, f in folders.items()}
        # The work is the same each time, so whatever a round takes beyond the least is noise.
        costs = side_by_side(contenders, rounds=31, pick=min)
    show(costs)
    for name, cost in costs.items():
        print(f"{name} is {costs['v1'].cpu_seconds / cost.cpu_seconds:.2f} times as fast as v1")


if __name__ == "__main__":
    main()
