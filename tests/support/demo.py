"""One real build of the numeric example, which every test process shares."""

import hashlib
import shutil

from isaforge.base.locking import locked
from isaforge.build.spec import RUNNING_PYTHON
from support.programs import ROOT, isaforge

DEMO_SPEC = ROOT / "variants" / "mandelbrot.yaml"

_BUILDS = ROOT / ".cache" / "demo"
_INPUTS = [
    "variants/mandelbrot.yaml",
    "examples/mandelbrot/**/*.[cpt]*",
    "templates/build/*",
    "src/isaforge/build/*.py",
    "src/isaforge/conda/gate.py",
    "src/isaforge/conda/index.py",
    "src/isaforge/wheels/index.py",
    "src/isaforge/wheels/labels.py",
]


def demo_build():
    """The output folder of `isaforge build`, with its --json in result.json. Only read it."""
    paths = sorted(path for pattern in _INPUTS for path in ROOT.glob(pattern))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
    folder = _BUILDS / f"{RUNNING_PYTHON}-{digest[:12]}"
    with locked(_BUILDS / "lock"):
        if not (folder / "result.json").exists():
            shutil.rmtree(folder, ignore_errors=True)
            built = isaforge("build", DEMO_SPEC, "-o", folder, "--python", RUNNING_PYTHON, "--json")
            (folder / "result.json").write_text(built.stdout)
    return folder
