"""Real builds that every test process shares. Each is made once, and must only be read."""

import hashlib

from isaforge.base.locking import locked
from isaforge.spec.model import RUNNING_PYTHON
from support.programs import ROOT, isaforge

DEMO_SPEC = ROOT / "variants" / "mandelbrot.yaml"
HNSWLIB_QUERY = (
    "import hnswlib; index = hnswlib.Index('l2', 16); index.init_index(50);"
    " index.add_items([[n] * 16 for n in range(50)]);"
    " assert index.knn_query([[6.9] * 16], k=2)[0].tolist() == [[7, 6]]"
)

_HNSWLIB_TESTS = f"""\
  commands:
    - python -c "{HNSWLIB_QUERY}"
  v1:
    conda: [numpy <2.4]
    pypi: [numpy<2]
"""
_BUILDS = ROOT / ".cache" / "demo"
_INPUTS = [
    "variants/mandelbrot.yaml",
    "examples/mandelbrot/**/*.[cpt]*",
    "recipes/mandelbrot/rattler-build/*",
    "recipes/mandelbrot/wheels/*",
    "src/isaforge/builder/backends/*.py",
    "src/isaforge/recipes/conda.py",
    "src/isaforge/builder/release.py",
    "src/isaforge/conda/gate.py",
    "src/isaforge/conda/channels/index.py",
    "src/isaforge/wheels/index.py",
    "src/isaforge/wheels/labels.py",
]


def demo_build():
    """The output folder of the numeric example's build, with its --json in result.json."""
    return _shared("mandelbrot", lambda folder: DEMO_SPEC)


def hnswlib_build():
    """The same for hnswlib 0.8.0, from its sdist. It takes minutes."""
    return _shared("hnswlib", _hnswlib_spec)


def _hnswlib_spec(folder):
    spec = folder / "spec.yaml"
    isaforge("init", "hnswlib==0.8.0", "-o", spec, "--force")
    text = spec.read_text().replace("# environment:", "environment:")
    spec.write_text(text.replace("#   HNSWLIB_NO_NATIVE", "  HNSWLIB_NO_NATIVE") + _HNSWLIB_TESTS)
    return spec


def _shared(name, make_spec):
    paths = sorted(path for pattern in _INPUTS for path in ROOT.glob(pattern))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
    folder = _BUILDS / f"{name}-{RUNNING_PYTHON}-{digest[:12]}"
    with locked(_BUILDS / f"{name}.lock"):
        if not (folder / "result.json").exists():
            options = ["-o", folder, "--python", RUNNING_PYTHON, "--no-benchmark", "--json"]
            built = isaforge("build", make_spec(folder), *options)
            (folder / "result.json").write_text(built.stdout)
    return folder
