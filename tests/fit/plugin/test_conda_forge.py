"""The plugin, and `fit`, on conda-forge's real packages."""

import pytest

from isaforge.fit.plugin.installation import write_plugin
from support.conda import Conda, conda_release
from support.forge import installed
from support.programs import DOWNLOADS, ROOT, isaforge, need, run
from support.solvers import micromamba_create

pytestmark = pytest.mark.slow
SHARED_CACHE = {"XDG_CACHE_HOME": DOWNLOADS.parent}


@pytest.fixture(scope="module")
def conda(tmp_path_factory):
    conda = Conda(tmp_path_factory.mktemp("conda"), conda_release("newest"))
    conda.variables |= SHARED_CACHE
    conda.variables |= {"CONDA_CHANNELS": "conda-forge", "CONDA_PKGS_DIRS": DOWNLOADS / "pkgs"}
    write_plugin(conda.site)
    return conda


def planned(conda, *specs, **variables):
    document = conda.json("create", "--name", "plan", "--dry-run", *specs, **variables)
    return {each["name"]: each for each in document["actions"]["LINK"]}


def assert_current_and_multiplying(prefix, cpu):
    assert tuple(map(int, installed(prefix)["tensorflow"].split(".")[:2])) >= (2, 19)
    command = [prefix / "bin" / "python", ROOT / "examples" / "multiply.py"]
    assert "[[19.0, 22.0], [43.0, 50.0]]" in isaforge("run", "--cpu", cpu, "--", *command).stdout


def test_tensorflow_runs_on_a_core_2_and_goes_on_running(conda, tmp_path):
    prefix = tmp_path / "env"
    conda("create", "-p", prefix, "tensorflow", ISAFORGE_CPU="core2")
    assert_current_and_multiplying(prefix, "core2")
    conda("update", "-p", prefix, "--all")
    conda("install", "-p", prefix, "scikit-learn")
    update = [need("micromamba"), "update", "--no-rc", "--yes", "--all", "-c", "conda-forge"]
    run(*update, "-p", prefix, env=conda.variables)
    assert_current_and_multiplying(prefix, "core2")
    refusal = conda("install", "-p", prefix, "numpy>=2.4", status=1).stderr
    assert "requires SSE4" in refusal
    assert "The newest that runs is numpy 2.3" in refusal


def test_haswell_gets_the_v3_build_of_tensorflow(conda):
    assert planned(conda, "tensorflow", ISAFORGE_CPU="haswell")["tensorflow"]["build_number"] >= 50


@pytest.mark.parametrize(("cpu", "archspec"), [("nehalem", "x86_64_v2"), ("haswell", "haswell")])
@pytest.mark.parametrize(
    "spec", ["pyarrow=19.0.1", "pytorch-cpu", "opencv", "sysroot_linux-64=2.17"]
)
def test_what_runs_is_installed_as_it_is_without_the_plugin(conda, spec, cpu, archspec):
    off = {"ISAFORGE_PLUGIN": "off", "CONDA_OVERRIDE_ARCHSPEC": archspec}
    plain = planned(conda, "python=3.11", spec, **off)
    assert planned(conda, "python=3.11", spec, ISAFORGE_CPU=cpu) == plain


def test_nehalem_gets_the_current_polars_with_its_runtime_for_old_cpus(conda):
    assert "polars-runtime-compat" in planned(conda, "polars", ISAFORGE_CPU="nehalem")


def test_a_fitted_file_gives_this_machine_the_tensorflow_for_nehalem(tmp_path):
    file = tmp_path / "environment.yml"
    file.write_text("channels: [conda-forge]\ndependencies:\n  - tensorflow\n")
    isaforge("fit", file, "--cpu", "nehalem", "--apply", env=SHARED_CACHE)
    micromamba_create(tmp_path / "env", ["--file", file], ["conda-forge"])
    assert_current_and_multiplying(tmp_path / "env", "nehalem")
