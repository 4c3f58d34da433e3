"""Ten times the files may cost the audit eleven times the time and 1.5 times the memory."""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from measure import ROOT, hold, measure, show, side_by_side

sys.path.insert(0, str(ROOT / "tests"))
from support.packages import library, pack_conda, pack_wheel

FEW = 200
"""The binaries in the smaller input. Each has nine other files beside it."""


def files(binary, numbers):
    contents = {f"part{n}/module{m}.py": f"value = {n + m}\n" for n in numbers for m in range(9)}
    return contents | {f"part{n}/lib{n}.so": binary + str(n).encode() for n in numbers}


def wheel(folder, binary, count):
    return pack_wheel(folder, files(binary, range(count)))


def conda_package(folder, binary, count):
    return pack_conda(folder, files(binary, range(count)))


def environment(folder, binary, count):
    """Ten binaries to a package."""
    for start in range(0, count, 10):
        contents = files(binary, range(start, start + 10))
        record = "".join(f"{name},,\n" for name in contents)
        for name, data in (contents | {f"p{start}-1.dist-info/RECORD": record}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder


def main():
    met = []
    with tempfile.TemporaryDirectory() as scratch:
        binary = library(scratch, 2).read_bytes()
        for make in (wheel, conda_package, environment):
            contenders = {}
            for count in (FEW, 10 * FEW):
                name = f"{make.__name__.replace('_', ' ')}, {10 * count:,} files"
                # A command's peak memory starts from that of the process that runs it.
                with ProcessPoolExecutor(1) as elsewhere:
                    path = elsewhere.submit(make, Path(scratch, name), binary, count).result()
                audit = [sys.executable, "-m", "isaforge", "audit", "--no-cache", path]
                contenders[name] = partial(measure, audit, statuses=[1])
            costs = side_by_side(contenders, rounds=3)
            show(costs)
            few, many = costs.values()
            met.append(hold("time", many.seconds / few.seconds, 11))
            met.append(hold("memory", many.peak_mb / few.peak_mb, 1.5))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
