"""Fitting a lab's requirements for Nehalem, beside installing the result and beside a bare resolve.

Downloads are cached for all. A first fit has no verdicts yet, and a repeat has them. Last, it
counts the wheels that are downloaded on the way from numpy's newest to one that runs on a Core 2.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from measure import DOWNLOADS, hold, measure, show, side_by_side
from uv import find_uv_bin

REQUIREMENTS = "numpy\npandas\npolars\nduckdb\npyarrow\n"
FIT = [sys.executable, "-m", "isaforge", "fit"]
UV = [find_uv_bin(), "--no-python-downloads"]


def main():
    shared = DOWNLOADS.parent / "isaforge" / "downloads"
    shared.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DOWNLOADS.parent) as folder:
        costs = timed(Path(folder), shared)
        downloads = numpy_downloads(Path(folder))
    show(costs)
    seconds = {name: cost.seconds for name, cost in costs.items()}
    print(f"fit / uv's install of the same wheels: {seconds['fit'] / seconds['uv install']:.3g}")
    met = [
        hold("fit / pip's install", seconds["fit"] / seconds["pip install"], 2),
        hold("repeat / bare resolve", seconds["repeat"] / seconds["resolve"], 3),
        hold("downloads of numpy", downloads, 7),
    ]
    sys.exit(not all(met))


def timed(scratch, downloads):
    given, fitted, wheels = scratch / "requirements.txt", scratch / "fitted.txt", scratch / "wheels"
    given.write_text(REQUIREMENTS)
    (scratch / "isaforge").mkdir()
    (scratch / "isaforge" / "downloads").symlink_to(downloads)
    variables = {"XDG_CACHE_HOME": scratch, "UV_CACHE_DIR": DOWNLOADS.parent / "uv"}
    command = [*FIT, given, "--cpu", "nehalem", "-o", fitted]
    measure(command, env=variables)
    measure([sys.executable, "-m", "pip", "download", "-r", fitted, "-d", wheels])

    def install(*installer):
        shutil.rmtree(scratch / "env", ignore_errors=True)
        measure([sys.executable, "-m", "venv", "--without-pip", scratch / "env"])
        return measure([*installer, "--no-index", "--find-links", wheels, "-r", fitted])

    def first():
        shutil.rmtree(scratch / "isaforge" / "audit")
        return measure(command, env=variables)

    python = "--python", scratch / "env" / "bin" / "python"
    resolve = [*UV, "pip", "compile", "--python", sys.executable, given]
    contenders = {
        "pip install": lambda: install(sys.executable, "-m", "pip", *python, "install"),
        "uv install": lambda: install(*UV, "pip", "install", "--no-cache", *python),
        "fit": first,
        "resolve": lambda: measure(resolve, env=variables),
        "repeat": lambda: measure(command, env=variables),
    }
    return side_by_side(contenders, rounds=int(sys.argv[1]) if sys.argv[1:] else 3)


def numpy_downloads(scratch):
    """For a Python that has all of numpy's recent releases."""
    (scratch / "numpy.txt").write_text("numpy\n")
    command = [*FIT, scratch / "numpy.txt", "--cpu", "core2", "--python", "3.13"]
    measure(command, env={"XDG_CACHE_HOME": scratch / "empty"})
    return len(list((scratch / "empty" / "isaforge" / "downloads").glob("*/numpy-*.whl")))


if __name__ == "__main__":
    main()
