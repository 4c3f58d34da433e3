"""The TensorFlow selector beside merely unpacking the packages that it audits.

Downloads are cached and verdicts are not. A repeat has both. An argument names another package.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import DOWNLOADS, ROOT, hold, measure, show, side_by_side

PACKAGE = sys.argv[1] if sys.argv[1:] else "tensorflow"
SELECTOR = [sys.executable, "-m", "isaforge", "selector", PACKAGE, "-c", "conda-forge"]
TOOLS_PYTHON = ROOT / ".tools" / "bin" / "python"
# conda's own library for it, one package after another.
UNPACK = """
import sys
from conda_package_streaming.extract import extract
for number, package in enumerate(sys.argv[2:]):
    extract(package, dest_dir=f"{sys.argv[1]}/{number}")
"""


def main():
    shared = DOWNLOADS.parent / "isaforge" / "downloads"
    shared.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DOWNLOADS.parent) as folder:
        scratch = Path(folder)
        (scratch / "isaforge").mkdir()
        (scratch / "isaforge" / "downloads").symlink_to(shared)
        command, cache = [*SELECTOR, "-o", scratch / "channel"], {"XDG_CACHE_HOME": folder}
        packages = audited_by(command, folder, shared)

        def unpack():
            shutil.rmtree(scratch / "unpacked", ignore_errors=True)
            return measure([TOOLS_PYTHON, "-c", UNPACK, scratch / "unpacked", *packages])

        def first():
            shutil.rmtree(scratch / "isaforge" / "audit")
            return measure(command, env=cache)

        contenders = {
            "unpack": unpack,
            "selector": first,
            "repeat": lambda: measure(command, env=cache),
        }
        costs = side_by_side(contenders, rounds=3)
    print(f"{len(packages)} packages, {sum(path.stat().st_size for path in packages) / 1e6:.0f} MB")
    show(costs)
    ratio = costs["selector"].seconds / costs["unpack"].seconds
    met = [
        hold("selector / unpack", ratio, 3),
        hold("repeat, in seconds", costs["repeat"].seconds, 10),
    ]
    sys.exit(not all(met))


def audited_by(command, cache, downloads):
    """Run the selector once, which downloads what is missing."""
    environment = {**os.environ, "XDG_CACHE_HOME": cache}
    output = subprocess.check_output([*command, "--json"], env=environment)
    stems = ("{name}-{version}-{build}".format(**each) for each in json.loads(output)["audited"])
    return [next(downloads.glob(f"*/{stem}.*")) for stem in stems]


if __name__ == "__main__":
    main()
