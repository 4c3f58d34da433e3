"""Score the audit on real wheels whose needs were measured, beside two other ways of guessing.

The highest-instruction scan takes every feature that the code holds as required. auditwheel says
only whether a wheel needs more than v1, and is scored on that. It takes minutes on the largest
wheels, so its answers are kept; `--quick` goes without those that are not yet known.
"""

import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from measure import DOWNLOADS, ROOT

from isaforge.audit.checks.cpu import runs_on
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


def contradictions(audit, entry):
    """The CPUs on which the wheel was seen to do the opposite of what the audit says."""
    seen = {entry.get("oldest_cpu_that_ran_it"): "yes", entry.get("fault", {}).get("cpu"): "no"}
    return [
        f"{'ran' if runs == 'yes' else 'crashed'} on {model}"
        for model, runs in seen.items()
        if model and runs_on(audit, parse_cpu(CPUS[model])) != runs
    ]


def score(entry):
    """Print a wheel's row, and return for each contender whether it is right."""
    wheel = download(entry)
    audit = audit_artifact(wheel, cache=False)
    side_needs = (binary.side_needs for binary in audit.binaries)
    highest = level_covering(audit.requires.union(audit.dispatched, *side_needs))
    objects = auditwheel_objects(wheel, entry)
    against = contradictions(audit, entry)
    title = " ".join([entry["name"], entry["version"], entry.get("platform", "")[:3]])
    print(
        f"{title:33} {'/'.join(map(str, entry['levels'])):8} {audit.level:<8} {highest:<7}",
        f"{ {True: '>1', False: '1', None: '-'}[objects]:10}",
        display(audit.requires),
        *(f"[but it {each}]" for each in against),
        flush=True,
    )
    right = {
        "isaforge": audit.level in entry["levels"],
        "isaforge, on the very CPUs that were tried": not against,
        "highest instruction": highest in entry["levels"],
    }
    if objects is not None:
        right["auditwheel"] = any(objects == (level > 1) for level in entry["levels"])
    if entry["name"] == "tensorflow-cpu":
        right["TensorFlow needs AVX, and runs on Sandy Bridge"] = not against
    return right


def main():
    print(f"{'wheel':33} measured isaforge highest auditwheel requires")
    results = {}
    for entry in CORPUS["wheels"]:
        for contender, right in score(entry).items():
            results.setdefault(contender, []).append(right)
    print()
    for contender, rights in results.items():
        print(f"{contender}: {sum(rights)} of {len(rights)} right")
    held = results["isaforge"] + results["TensorFlow needs AVX, and runs on Sandy Bridge"]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
