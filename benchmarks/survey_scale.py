"""How a survey's time and memory grow with the channel, and what a repeat costs.

Every package holds a small library that no other has, and one in fifty needs more than it claims.
"""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from measure import ROOT, hold, measure, show, side_by_side

from isaforge.conda.channels.index import package_record

sys.path.insert(0, str(ROOT / "tests"))
from support.packages import library, pack_conda, pack_wheel

DEPENDS = ["__glibc >=2.17,<3.0.a0", "libgcc >=14", "python >=3.11,<3.12.0a0"]
VERSIONS_PER_NAME = 10


def publish(folder, kind, total):
    plain, faulty = (library(folder.with_suffix(".build"), level).read_bytes() for level in (1, 3))
    records = {}
    for number in range(total):
        name, version = divmod(number, VERSIONS_PER_NAME)
        identity = {"name": f"package{name}", "version": f"1.{version}"}
        files = {"lib/libdemo.so": (plain if number % 50 else faulty) + b"%d" % number}
        if kind == "wheel":
            pack_wheel(folder, files, **identity)
        else:
            package = pack_conda(folder / "linux-64", files, **identity, depends=DEPENDS)
            records[package.name] = package_record(package)
    if records:
        (folder / "linux-64/repodata.json").write_text(json.dumps({"packages.conda": records}))


def survey(source, *, afresh):
    database = source.with_suffix(".sqlite")
    if afresh:
        database.unlink(missing_ok=True)
    command = [sys.executable, "-m", "isaforge", "channel", "survey", source]
    return measure([*command, "--database", database], statuses=[1])


def compare(scratch, kind, rounds):
    small, large = scratch / f"{kind}-small", scratch / f"{kind}-large"
    # A child's peak memory starts at its parent's, so this process must stay small.
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(publish, [small, large], [kind] * 2, [1_000, 10_000]))
    costs = side_by_side(
        {
            f"1,000 {kind} files": partial(survey, small, afresh=True),
            f"10,000 {kind} files": partial(survey, large, afresh=True),
            "the 10,000 again": partial(survey, large, afresh=False),
        },
        rounds,
    )
    show(costs)
    few, many, again = costs.values()
    return [
        hold("time, ten times the files", many.seconds / few.seconds, 11),
        hold("memory, ten times the files", many.peak_mb / few.peak_mb, 1.5),
        hold("time of a repeat", again.seconds / many.seconds, 1 / 20),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", choices=["conda", "wheel"], action="append")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        kinds = options.kind or ["conda", "wheel"]
        met = [all(compare(Path(scratch), kind, options.rounds)) for kind in kinds]
    sys.exit(not all(met))
