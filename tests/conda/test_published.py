"""The selector and to-conda on the real packages."""

import pytest

from isaforge.artifacts.subdirs import host_platform
from support.programs import DOWNLOADS, HASWELL, ROOT, emulated, isaforge, pypi_wheel
from support.solvers import micromamba_create, would_install

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(host_platform() != "linux-64", reason="QEMU's user mode is Linux's"),
]


def selector(package, folder):
    shared_cache = {"XDG_CACHE_HOME": DOWNLOADS.parent}
    isaforge("selector", package, "-c", "conda-forge", "-o", folder, env=shared_cache)
    return [folder, "conda-forge"]


def on_a_core_2(*command):
    return isaforge("run", "--cpu", "core2", "--", *command).stdout


def version(choice):
    return tuple(map(int, choice.version.split(".")[:2]))


@pytest.fixture(scope="module")
def tensorflow(tmp_path_factory):
    return selector("tensorflow", tmp_path_factory.mktemp("tensorflow"))


@pytest.mark.parametrize("solver", ["libmamba", "micromamba"])
def test_a_plain_install_gives_each_cpu_a_current_tensorflow(tensorflow, solver):
    old, newer, newest = (
        would_install(solver, ["tensorflow"], tensorflow, cpu)
        for cpu in ("core2", "x86_64_v2", "haswell")
    )
    assert old["tensorflow-base"] == newer["tensorflow-base"] != newest["tensorflow-base"]
    assert version(old["tensorflow-base"]) >= (2, 19)
    assert "x86_64_v3" in newest["tensorflow"].build
    assert version(old["numpy"]) < (2, 4) <= version(newer["numpy"])


@pytest.mark.parametrize("solver", ["libmamba", "micromamba"])
def test_more_packages_beside_it_do_not_bring_a_numpy_that_crashes(tensorflow, solver):
    specs = ["tensorflow", "scipy", "pandas"]
    chosen = would_install(solver, specs, tensorflow, "core2", strict=True)
    assert version(chosen["numpy"]) < (2, 4)


def test_tensorflow_multiplies_matrices_on_a_core_2(tensorflow, tmp_path):
    micromamba_create(tmp_path / "env", ["tensorflow"], tensorflow, archspec="core2")
    example = ROOT / "examples" / "multiply.py"
    assert "[[19.0, 22.0], [43.0, 50.0]]" in on_a_core_2(tmp_path / "env/bin/python", example)


def test_a_core_2_gets_a_numpy_that_runs_and_a_newer_cpu_the_newest(tmp_path):
    channels = selector("numpy", tmp_path / "channel")
    micromamba_create(tmp_path / "env", ["numpy"], channels, model="core2duo", strict=True)
    product = "import numpy; print((numpy.ones((9, 9)) @ numpy.ones(9)).sum())"
    assert on_a_core_2(tmp_path / "env/bin/python", "-c", product) == "81.0\n"
    newest = would_install("micromamba", ["numpy"], ["conda-forge"], "haswell")["numpy"]
    for solver in ("libmamba", "micromamba"):
        assert would_install(solver, ["numpy"], channels, "haswell", strict=True)["numpy"] == newest


@pytest.mark.parametrize(("model", "project"), [("Nehalem", "polars_lts_cpu"), (HASWELL, "polars")])
def test_polars_under_one_name_runs_a_query_on_each_cpu(tmp_path, model, project):
    wheels = [pypi_wheel(name, "1.30.0") for name in ("polars", "polars-lts-cpu")]
    isaforge("wheel", "to-conda", *wheels, "-o", tmp_path / "channel")
    channels = [tmp_path / "channel", "conda-forge"]
    micromamba_create(
        tmp_path / "env", ["polars", "python=3.11"], channels, model=model, strict=True
    )
    assert (tmp_path / "env/lib/python3.11/site-packages" / f"{project}-1.30.0.dist-info").is_dir()
    query = "import polars; print(polars.read_csv(b'a\\n1\\n4').select(polars.sum('a')).item())"
    assert emulated(model, tmp_path / "env/bin/python", "-c", query).stdout == "5\n"
