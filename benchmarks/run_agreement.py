"""Hold native runs to QEMU's, on the corpus wheels as four CPUs. Name wheels to run only those.

Each wheel runs its workload if the corpus has one, and is imported if not. Two runs agree if they
end with the same status and, where they crash, at the same instruction of the same file.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from importlib.metadata import Distribution
from pathlib import Path
from unittest.mock import patch

from environments import python_with

from isaforge.diagnose.running import run_command
from isaforge.isa.parse import parse_cpu
from isaforge.tracing.launch import Launch

CPUS = ["core2", "nehalem", "sandybridge", "haswell"]
# The newest numpy for a Core 2, without which every wheel that imports it would crash alike.
OLD_NUMPY = "numpy<2.4"
SECONDS = 600


def code_for(entry, python):
    if "workload" in entry:
        return entry["workload"]
    (site,) = python.parents[1].glob("lib/*/site-packages")
    (installed,) = Distribution.discover(name=entry["name"], path=[str(site)])
    code = [file for file in installed.files if ".so" in file.suffixes]
    tops = {file.parts[0].removesuffix(".libs").partition(".")[0] for file in code}
    names = [
        top for top in tops if (site / top / "__init__.py").exists() or any(site.glob(f"{top}.*so"))
    ]
    return f"import {', '.join(sorted(names))}"


def ending(command, cpu, *, emulate=False, faulting=True):
    variables = {"ISAFORGE_NO_CPUID_FAULTING": "" if faulting else "1"}
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, variables):
        nowhere = subprocess.DEVNULL
        launch = Launch(Path(folder), None, nowhere, nowhere, nowhere, seconds=SECONDS)
        run = run_command(command, parse_cpu(cpu), launch, emulate=emulate)
    places = sorted((crash.file and crash.file.name, crash.offset) for crash in run.crashes)
    return run.method, ("timed out" if run.timed_out else run.status, places)


def main(names):
    corpus = json.loads(Path(__file__).with_name("corpus.json").read_text())["wheels"]
    counts = Counter()
    for entry in corpus:
        if "platform" in entry or (names and entry["name"] not in names):
            continue
        pin = f"{entry['name']}=={entry['version']}"
        numpy = "numpy<2" if entry["name"] in ("blosc2", "nmslib-metabrainz") else OLD_NUMPY
        python = python_with(pin, *([] if entry["name"] == "numpy" else [numpy]))
        command = [str(python), "-c", code_for(entry, python)]
        statuses = []
        for cpu in CPUS:
            _, expected = ending(command, cpu, emulate=True)
            statuses.append(expected[0])
            counts["crashes under QEMU"] += bool(expected[1])
            for method, seen in dict(
                ending(command, cpu, faulting=f) for f in (True, False)
            ).items():
                counts[f"{method}, {'agree' if seen == expected else 'DIFFER'}"] += 1
                if seen != expected:
                    print(f"  as {cpu}: QEMU {expected}, {method} {seen}")
        print(
            f"{pin:36}",
            *(f"{cpu} {each}" for cpu, each in zip(CPUS, statuses, strict=True)),
            flush=True,
        )
    for what, count in sorted(counts.items()):
        print(f"{what}: {count}")
    return any("DIFFER" in what for what in counts)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
