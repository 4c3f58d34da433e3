"""Score the audit on whole environments, whose workloads were run as four CPUs.

workloads.yaml has the packages and their workloads. workloads.json has what the workloads
did, and `--measure` writes it anew. A verdict is the audit's on the whole environment, so a wrong
`no` for any dependency counts. The packages that were kept aside while the rules were written are
scored apart.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from measure import ROOT, hold
from ruamel.yaml import YAML

from isaforge.base.files import write_file
from isaforge.diagnose.attempts import attempt
from isaforge.isa.parse import parse_cpu

CPUS = ("core2", "nehalem", "sandybridge", "haswell")
PACKAGES = YAML(typ="safe").load(Path(__file__).with_suffix(".yaml"))
MEASURED = Path(__file__).with_suffix(".json")

# NumPy needs SSE4.1 from 2.4, which would hide what every other package does on a Core 2.
WITH_PYTHON = ["python=3.11", "numpy <2.4"]
INPUTS = """\
import numpy as np
rng = np.random.default_rng(0)
x, y, image = rng.random((64, 64)), rng.random(64), rng.integers(0, 256, (64, 64), "u1")
data = rng.integers(0, 16, 20000, "u1").tobytes()
"""


def environment(name, folder, build=None):
    entry, prefix = PACKAGES[name], folder / name
    specs = [build or entry.get("pin", name), *entry.get("with", [])]
    if installed(name, prefix):
        return prefix
    if entry.get("pip"):
        uv = [sys.executable, "-m", "uv", "-q"]
        subprocess.run([*uv, "venv", "--clear", "--python", "3.11", prefix], check=True)
        install = ["pip", "install", "--only-binary", ":all:", "--python", prefix, "numpy <2.4"]
        subprocess.run([*uv, *install, *specs], check=True)
        return prefix
    specs += WITH_PYTHON if "python" in entry else []
    options = ["-yq", "--no-pyc", "--override-channels", "-c", "conda-forge", "-p", prefix]
    machine = {"CONDA_OVERRIDE_ARCHSPEC": entry.get("archspec", "x86_64")}
    machine["CONDA_OVERRIDE_CUDA"] = ""
    subprocess.run(["micromamba", "create", *options, *specs], env=os.environ | machine, check=True)
    return prefix


def installed(name, prefix):
    """The request for the very build of a package that an environment has, if it has one."""
    for record in prefix.glob(f"conda-meta/{name}-*.json"):
        if (parts := record.stem.rsplit("-", 2))[0] == name:
            return "=".join(parts)
    folders = prefix.glob(f"lib/*/site-packages/{name.replace('-', '_')}-*.dist-info")
    return next((f"{name}=={folder.stem.partition('-')[2]}" for folder in folders), None)


def measured(name, prefix):
    """The build that was installed, and for each CPU `runs` or what stopped it."""
    entry = PACKAGES[name]
    command = ["/bin/sh", "-c", entry.get("shell")]
    if "python" in entry:
        command = [str(prefix / "bin" / "python"), "-c", INPUTS + entry["python"]]
    outcomes = {}
    for cpu in CPUS:
        (tried,) = attempt(prefix, parse_cpu(cpu), programs=[command], seconds=150)
        if tried.runs == "unsure":
            raise SystemExit(f"{name}'s workload says nothing of {cpu}: {tried.message}")
        culprits = sorted({crash.package.name for crash in tried.crashes if crash.package})
        stopped = " ".join([f"{tried.outcome}:", *culprits, *sorted(tried.missing)])
        outcomes[cpu] = "runs" if tried.runs == "yes" else stopped
    return {"build": installed(name, prefix), **outcomes}


def verdicts(prefix, cpu):
    """Each verdict that is not `yes`, by package."""
    command = [sys.executable, "-m", "isaforge", "audit", prefix, "--cpu", cpu, "--json"]
    with tempfile.TemporaryFile() as output:
        subprocess.run(command, stdout=output, stderr=subprocess.DEVNULL)
        output.seek(0)
        artifacts = json.load(output)["artifacts"]
    return {each["name"]: each["runs"] for each in artifacts if each["runs"] != "yes"}


def score(name, prefix, truth):
    tally = Counter()
    for cpu in CPUS:
        doubts, runs = verdicts(prefix, cpu), truth[cpu] == "runs"
        verdict = next((word for word in ("no", "unsure") if word in doubts.values()), "yes")
        is_right = verdict == ("yes" if runs else "no")
        kind = "right" if is_right else "unsure" if verdict == "unsure" else f"wrong {verdict}"
        tally.update({"verdicts": 1, "crashes": int(not runs), kind: 1})
        if not is_right:
            print(f"{name} on {cpu}: {kind} ({truth[cpu]})", doubts or "", flush=True)
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these packages")
    parser.add_argument("--measure", action="store_true", help="run the workloads, and score none")
    parser.add_argument("--folder", type=Path, default=ROOT / ".cache" / "workloads")
    options = parser.parse_args()
    truths = json.loads(MEASURED.read_text())
    tallies = {}
    for name in options.names or PACKAGES:
        if options.measure:
            truths[name] = measured(name, environment(name, options.folder))
            print(truths[name], flush=True)
            write_file(MEASURED, json.dumps(dict(sorted(truths.items())), indent=1) + "\n")
            continue
        prefix = environment(name, options.folder, truths[name]["build"])
        part = "wheels, " if PACKAGES[name].get("pip") else "conda, "
        part += "kept aside" if PACKAGES[name].get("kept_aside") else "known to the rules"
        tallies.setdefault(part, Counter()).update(score(name, prefix, truths[name]))
    held = []
    for part, tally in tallies.items():
        print(f"\n{part}: {dict(tally)}")
        held.append(hold("crashes called yes", tally["wrong yes"], 0))
        held.append(hold("% wrong no", 100 * tally["wrong no"] / tally["verdicts"], 2))
        held.append(hold("% unsure", 100 * tally["unsure"] / tally["verdicts"], 8))
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
