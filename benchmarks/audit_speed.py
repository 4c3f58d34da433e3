"""The audit of tensorflow-cpu 2.21.0, with no cache, beside the tools that people use today.

`auditwheel show` and `objdump -d` take minutes; `--quick` leaves them out.
"""

import sys
import tempfile
import zipfile
from pathlib import Path

from measure import ROOT, hold, measure, show, side_by_side

sys.path.insert(0, str(ROOT / "tests"))
from support.programs import pypi_wheel


def unpacked_libraries(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if ".so" in Path(name).suffixes]
        return [archive.extract(name, folder) for name in names]


def main():
    wheel = pypi_wheel("tensorflow-cpu", "2.21.0")
    audit = [sys.executable, "-m", "isaforge", "audit", wheel]
    with tempfile.TemporaryDirectory() as scratch:
        cached = {"env": {"XDG_CACHE_HOME": scratch}, "statuses": [1]}
        measure(audit, **cached)
        costs = side_by_side(
            {
                "zipfile -t": lambda: measure([sys.executable, "-m", "zipfile", "-t", wheel]),
                "isaforge audit": lambda: measure([*audit, "--no-cache"], statuses=[1]),
                "isaforge audit, cached": lambda: measure(audit, **cached),
            },
            rounds=3,
        )
        if "--quick" not in sys.argv:
            costs["auditwheel show"] = measure([sys.executable, "-m", "auditwheel", "show", wheel])
            costs["objdump -d"] = measure(["objdump", "-d", *unpacked_libraries(wheel, scratch)])

    show(costs)
    ours = costs["isaforge audit"]
    met = [
        hold("time, in units of zipfile -t", ours.seconds / costs["zipfile -t"].seconds, 1.5),
        hold("memory, GB", ours.peak_mb * 2**20 / 1e9, 1.1),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
