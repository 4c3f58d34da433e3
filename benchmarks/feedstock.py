"""The edit of a feedstock, without the renderer's check, beside `conda-smithy rerender` of it.

Give a feedstock's folder to measure that one. It is copied, and left as it is.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from measure import ROOT, hold, measure, show, side_by_side

ORIGINAL = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "examples" / "feedstock"
OFFLINE = [
    "--no-check-uptodate",
    "--exclusive-config-file",
    ROOT / ".tools/conda_build_config.yaml",
]


def on_a_copy(*command):
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(ORIGINAL, Path(scratch, "copy-feedstock"), symlinks=True)
        return measure(command, cwd=copy)


costs = side_by_side(
    {
        "isaforge feedstock": lambda: on_a_copy("isaforge", "feedstock", ".", "--no-verify"),
        "conda-smithy rerender": lambda: on_a_copy("conda-smithy", "rerender", *OFFLINE),
    },
    rounds=5,
)
show(costs)
ratio = costs["isaforge feedstock"].seconds / costs["conda-smithy rerender"].seconds
sys.exit(not hold("edit / rerender", ratio, at_most=0.1))
