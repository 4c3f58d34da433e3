"""The numeric example, from its real build to what stock installers make of it."""

import zipfile

import pytest

from isaforge.conda.channels.index import publish
from isaforge.conda.package import Package
from isaforge.spec.model import RUNNING_PYTHON
from support.demo import demo_build
from support.programs import emulated, need, run, validated
from support.solvers import SOLVERS, micromamba_create, would_install

LEVEL_OF = {
    **dict.fromkeys(["core2", "k10", "zen9"], 1),
    **dict.fromkeys(["nehalem", "sandybridge"], 2),
    **dict.fromkeys(["haswell", "zen3"], 3),
}


@pytest.fixture(scope="module")
def channels():
    return [demo_build() / "channel", "conda-forge"]


@pytest.fixture(scope="module")
def builds():
    return validated("build", (demo_build() / "result.json").read_text())["builds"]


def test_each_level_is_built_and_tested_on_its_oldest_cpu(builds):
    assert [(each["kind"], each["level"], each["test"]["cpu"]) for each in builds] == [
        (kind, level, cpu)
        for level, cpu in enumerate(["kvm64", "nehalem", "haswell"], start=1)
        for kind in ("conda", "wheel")
    ]
    assert all(each["test"]["tested"] and each["test"]["imitated"] for each in builds)
    assert [("avx2" in each["requires"]) for each in builds] == [False] * 4 + [True] * 2


def test_the_v1_wheel_is_plain_and_the_others_are_labelled_and_listed():
    folder = demo_build() / "wheels"
    endings = sorted(wheel.name.rpartition("x86_64")[2] for wheel in folder.glob("*.whl"))
    assert endings == [".whl", "_v2.whl", "_v3.whl"]
    assert "x86_64_v3" in (folder / "mandelbrot-1.0-variants.json").read_text()


def test_a_wheel_names_no_folder_of_the_build_machine(tmp_path):
    with zipfile.ZipFile(next(demo_build().glob("wheels/*v3.whl"))) as wheel:
        wheel.extractall(tmp_path)
    (module,) = tmp_path.rglob("*.so")
    assert run(need("patchelf"), "--print-rpath", module).stdout.strip() == ""


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """The example's dependencies, empty: the classic solver is slow over all of conda-forge."""
    folder, abi = tmp_path_factory.mktemp("stand-ins"), f"0_cp{RUNNING_PYTHON.replace('.', '')}"
    python = [Package(name, RUNNING_PYTHON, abi) for name in ("python", "python_abi")]
    publish(folder, [*python, Package("libgcc", "99", "0"), Package("pip", "99", "0")])
    return folder


@pytest.fixture(params=[*SOLVERS, pytest.param("classic-in-full", marks=pytest.mark.slow)])
def build_for(request, channels, stand_ins):
    solver = request.param.removesuffix("-in-full")
    sources = [channels[0], stand_ins] if request.param == "classic" else channels
    return lambda name, cpu: would_install(solver, [name], sources, cpu)["mandelbrot"].build


@pytest.mark.parametrize("cpu", LEVEL_OF)
def test_a_plain_install_gets_the_best_level_for_the_cpu(build_for, cpu):
    assert f"_x86_64_v{LEVEL_OF[cpu]}_" in build_for("mandelbrot", cpu)


def test_a_pin_gets_v1_on_a_v3_cpu(build_for):
    assert "_x86_64_v1_" in build_for("mandelbrot-x86-64-v1", "haswell")


def test_micromamba_on_a_core_2_installs_a_build_that_runs_there(channels, tmp_path):
    micromamba_create(tmp_path / "env", ["mandelbrot"], channels, model="core2duo")
    told = emulated("core2duo", tmp_path / "env/bin/python", "-m", "mandelbrot").stdout
    assert told == "x86-64-v1: 1600 points in the set\n"
