"""Bundles of real projects, installed by stock installers and run on emulated CPUs."""

import sys

import pytest

from support.demo import HNSWLIB_QUERY, demo_build, hnswlib_build
from support.extensions import Environment
from support.programs import HASWELL, TRUE_V1, isaforge, pypi_wheel, run

LEVELS = {TRUE_V1: 1, "SandyBridge": 2, f"{HASWELL},-xsave": 2, HASWELL: 3}

# No sum by group: on QEMU 7.2's Haswell, polars gets that wrong with or without a bundle.
QUERY = """
import io, polars
frame = polars.read_csv(io.StringIO('name,size\\n"a, b",1\\nc,2\\n"a, b",3\\n' + 'd,0\\n' * 100))
print(frame.filter(polars.col("size") > 0).group_by("name").len().sort("name").rows())
print(polars.polars.__file__)
"""


def bundle(folder, *arguments):
    isaforge("wheel", "bundle", *arguments, "-o", folder)
    (wheel,) = folder.iterdir()
    run(sys.executable, "-m", "twine", "check", "--strict", wheel)
    run(sys.executable, "-m", "auditwheel", "show", wheel)
    isaforge("audit", wheel)
    return wheel


def installed(folder, installer, *requirements):
    environment = Environment(folder)
    (environment.pip if installer == "pip" else environment.uv)("install", *requirements)
    return environment


@pytest.fixture(scope="module")
def mandelbrot(tmp_path_factory):
    return bundle(tmp_path_factory.mktemp("dist"), *demo_build().glob("wheels/*.whl"))


@pytest.fixture(scope="module")
def hnswlib(tmp_path_factory):
    return bundle(tmp_path_factory.mktemp("dist"), *hnswlib_build().glob("wheels/*.whl"))


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_example_computes_alike_with_the_best_build_on_each_cpu(
    mandelbrot, tmp_path, installer
):
    environment = installed(
        tmp_path, installer, "--no-index", "-f", mandelbrot.parent, "mandelbrot"
    )
    code = "import mandelbrot; print(mandelbrot.level(), mandelbrot.count(40, 30, 50))"
    count = environment.output(code).split()[1]
    for model, level in LEVELS.items():
        assert environment.output(code, model=model).split() == [str(level), count]


@pytest.mark.slow
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_hnswlib_answers_a_query_with_the_best_build_on_each_cpu(hnswlib, tmp_path, installer):
    environment = installed(tmp_path, installer, hnswlib, "numpy<2")
    which = "import hnswlib; print(hnswlib.__file__)"
    for model, level in LEVELS.items():
        assert f"hnswlib.x86-64-v{level}." in environment.output(which, model=model)
    # The query needs numpy, and numpy needs SSE3.
    for cpu, level in ("v1+sse3+cx16", 1), ("sandybridge", 2), ("haswell", 3):
        query = environment.python, "-c", f"{HNSWLIB_QUERY}; {which}"
        assert f"hnswlib.x86-64-v{level}." in isaforge("run", "--cpu", cpu, "--", *query).stdout


@pytest.mark.slow
def test_polars_and_its_build_for_old_cpus_become_one(tmp_path):
    wheels = pypi_wheel("polars", "1.30.0"), pypi_wheel("polars-lts-cpu", "1.30.0")
    wheel = bundle(
        tmp_path / "dist", *wheels, "--python-from", "polars-lts-cpu", "--name", "polars"
    )
    environment = installed(tmp_path / "environment", "pip", "--no-index", wheel)
    for model, level in ("Nehalem", 2), (HASWELL, 3), (f"{HASWELL},-pclmulqdq", 2):
        shown = environment.output(QUERY, model=model)
        assert shown.startswith("[('a, b', 2), ('c', 1)]")
        assert shown.endswith(f"polars.x86-64-v{level}.abi3.so")
    refused = run(environment.python, "-c", QUERY, env={"ISAFORGE_LEVEL": "1"}, status=1)
    assert "ImportError: polars 1.30.0 has no build" in refused.stderr
