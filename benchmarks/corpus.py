"""Score the audit on real wheels whose needs were measured, beside two other ways of guessing.

It fails if a crash is called `yes`, if over 2% of the verdicts are a wrong `no`, or if over 8% are
`unsure`. The rules were written with these wheels in view, so the score is a floor to keep.

The highest-instruction scan takes every feature that the code holds as required. auditwheel says
only whether a wheel needs more than v1, and is scored on that. It takes minutes on the largest
wheels, so its answers are kept; `--quick` goes without those that are not yet known.
"""

import json
import subprocess
import sys
from collections import Counter
from importlib.metadata import version
from pathlib import Path

from measure import DOWNLOADS, ROOT

from isaforge.audit.checks.runs import runs_on
from isaforge.audit.paths import audit_artifact
from isaforge.base.files import sha256_of, write_file
from isaforge.isa.features import display, level_covering
from isaforge.isa.parse import parse_cpu

sys.path.insert(0, str(ROOT / "tests"))
from support.programs import pypi_wheel

CORPUS = json.loads(Path(__file__).with_suffix(".json").read_text())
# The CPUs, by QEMU's names, that the corpus says a wheel ran or crashed on.
CPUS = {
    "v1": "v1",
    "Opteron_G1": "v1+sse3",
    "core2duo": "core2",
    "Penryn": "core2+sse4_1",
    "Nehalem": "nehalem",
    "SandyBridge": "sandybridge",
    "Haswell": "haswell",
}
SCORED = ("core2", "nehalem", "sandybridge", "haswell")


def download(entry):
    options = ["--platform", entry["platform"]] if "platform" in entry else []
    if sys.version_info[:2] != (3, 11):
        options += ["--python-version", "3.11"]
    wheel = pypi_wheel(entry["name"], entry["version"], *options)
    if sha256_of(wheel) != entry["sha256"]:
        raise SystemExit(f"{wheel} is not the file that was measured, {entry['filename']}")
    return wheel


def auditwheel_objects(wheel, entry):
    """Whether auditwheel says that the wheel needs more than v1; None if it was not asked."""
    kept = DOWNLOADS / f"auditwheel-{version('auditwheel')}" / entry["sha256"]
    if "platform" in entry:
        return None  # it reads only Linux wheels
    if not kept.exists() and "--quick" not in sys.argv:
        command = [sys.executable, "-m", "auditwheel", "show", wheel]
        write_file(kept, subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return "unsupported ISA" in " ".join(kept.read_text().split()) if kept.exists() else None


def measured(entry):
    """For each CPU on which the wheel's fate is known, whether it runs there."""
    if "runs" in entry:
        return entry["runs"]
    if "platform" in entry:
        return {cpu: parse_cpu(cpu).level >= entry["levels"][0] for cpu in SCORED}
    oldest = (
        list(CPUS).index(entry["oldest_cpu_that_ran_it"])
        if entry["oldest_cpu_that_ran_it"]
        else len(CPUS)
    )
    known = {cpu: index >= oldest for index, cpu in enumerate(CPUS.values())}
    return {cpu: known[cpu] for cpu in SCORED}


def outcome(said, runs):
    return "unsure" if said == "unsure" else "right" if (said == "yes") == runs else f"wrong {said}"


def score(entry):
    """Print a wheel's row, and return whether each contender is right, and the audit's outcomes."""
    wheel = download(entry)
    audit = audit_artifact(wheel, cache=False)
    side_needs = (binary.side_needs for binary in audit.binaries)
    highest = level_covering(audit.requires.union(audit.dispatched, *side_needs))
    objects = auditwheel_objects(wheel, entry)
    outcomes = {
        cpu: outcome(runs_on(audit, parse_cpu(cpu)), runs) for cpu, runs in measured(entry).items()
    }
    title = " ".join([entry["name"], entry["version"], entry.get("platform", "")[:3]])
    print(
        f"{title:33} {'/'.join(map(str, entry['levels'])):8} {audit.level:<8} {highest:<7}",
        f"{ {True: '>1', False: '1', None: '-'}[objects]:10}",
        display(audit.requires),
        *(f"[{kind} on {cpu}]" for cpu, kind in outcomes.items() if kind != "right"),
        flush=True,
    )
    right = {
        "isaforge": audit.level in entry["levels"],
        "highest instruction": highest in entry["levels"],
    }
    if objects is not None:
        right["auditwheel"] = any(objects == (level > 1) for level in entry["levels"])
    return right, outcomes.values()


def main():
    print(f"{'wheel':33} measured isaforge highest auditwheel requires")
    results, verdicts = {}, Counter()
    for entry in CORPUS["wheels"]:
        rights, outcomes = score(entry)
        verdicts.update(outcomes)
        for contender, right in rights.items():
            results.setdefault(contender, []).append(right)
    print()
    for contender, rights in results.items():
        print(f"{contender}: {sum(rights)} of {len(rights)} right")
    counts = (f"{verdicts[kind]} {kind}" for kind in ("right", "wrong yes", "wrong no", "unsure"))
    print(f"isaforge, of {verdicts.total()} verdicts on four CPUs:", ", ".join(counts))
    limits = {"wrong yes": 0, "wrong no": 0.02, "unsure": 0.08}
    return int(any(verdicts[kind] > share * verdicts.total() for kind, share in limits.items()))


if __name__ == "__main__":
    sys.exit(main())
