"""Real packages, and their real crashes."""

import sys

import pytest

from isaforge.isa.host import host_cpu
from support.programs import DATA, isaforge, pypi_wheel, run, validated

pytestmark = pytest.mark.slow


def python_with(folder, name, version):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    python = folder / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-compile", pypi_wheel(name, version))
    return python


def test_tensorflow_on_a_celeron_is_traced_to_avx(qemu, tmp_path):
    python = python_with(tmp_path, "tensorflow-cpu", "2.21.0")
    celeron = DATA / "cpus" / "celeron-j1900.txt"
    report = isaforge("run", "--cpu", celeron, "--", python, "-c", "import tensorflow", status=132)
    assert "tensorflow-cpu 2.21.0 requires AVX," in report.stderr
    assert "libtensorflow_framework.so.2" in report.stderr


@pytest.mark.parametrize("options", [[], ["--cpu", "haswell"]], ids=["native", "emulated"])
def test_pedalboard_is_traced_to_avx512(qemu, tmp_path, options):
    if not options and "avx512f" in host_cpu().features:
        pytest.skip("this machine has AVX-512")
    python = python_with(tmp_path, "pedalboard", "0.9.25")
    result = isaforge("run", "--json", *options, python, "-c", "import pedalboard", status=132)
    (crash,) = validated("run", result.stdout)["crashes"]
    assert (crash["package"]["name"], crash["level"]) == ("pedalboard", 4)


@pytest.mark.parametrize(("name", "version"), [("numpy", "2.4.6"), ("polars", "1.30.0")])
def test_a_packages_own_check_is_explained(qemu, tmp_path, name, version):
    command = [python_with(tmp_path, name, version), "-c", f"import {name}"]
    # Without SSE4.1, NumPy crashes before it has reached its check.
    log = isaforge("run", "--cpu", "core2+sse4_1", *command, status=None).stderr
    result = isaforge("explain", "--json", input=log, status=1)
    assert validated("explain", result.stdout)["diagnoses"][0]["kind"] == f"{name}-requires"
