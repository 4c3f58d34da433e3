"""Repairing an installed environment with the installer that made it."""

import re
import sys

import pytest

from isaforge.base.errors import IsaforgeError
from isaforge.fit.conda.repair import plan_repair
from isaforge.fit.target import Machines
from isaforge.isa.names import named_cpu
from support.channels import Upstream
from support.conda import Conda
from support.forge import installed, small_forge
from support.kills import contents, survives_kills
from support.programs import isaforge, need, run
from support.solvers import micromamba_create

CORE_2 = Machines((named_cpu("core2"),))
SPECS = ["flow", "frames", "arrays=2.6", "python=3.11"]


@pytest.fixture(scope="module")
def forge(tmp_path_factory):
    return small_forge(tmp_path_factory.mktemp("forge"))


@pytest.fixture
def prefix(forge, tmp_path, monkeypatch):
    monkeypatch.setenv("MAMBA_ROOT_PREFIX", str(tmp_path / "mamba"))
    micromamba_create(tmp_path / "env", [*SPECS, "flow=2"], [forge], archspec="haswell")
    return tmp_path / "env"


@pytest.fixture
def plain(tmp_path, monkeypatch):
    """An environment with no Python, whose library needs v2."""
    monkeypatch.setenv("MAMBA_ROOT_PREFIX", str(tmp_path / "mamba"))
    upstream = Upstream(tmp_path / "channel")
    upstream.add("lib", "1", 1)
    upstream.add("lib", "2", 2)
    upstream.add("app", "1", depends=["lib"])
    micromamba_create(tmp_path / "an env", ["app"], [upstream.publish()])
    return tmp_path / "an env"


def assert_repaired(prefix):
    wanted = {"arrays": "2.3 py311_0", "flow-base": "2.0 cpu_py311_4", "frames": "1.0 0"}
    assert installed(prefix).items() >= wanted.items()


def test_the_plan_changes_nothing_and_the_repair_lasts(prefix, forge):
    before = contents(prefix)
    plan = plan_repair(prefix, CORE_2)
    assert contents(prefix) == before
    assert "micromamba install" in plan.steps[-1]
    plan.apply()
    assert_repaired(prefix)
    assert plan_repair(prefix, CORE_2).steps == ()
    update = [need("micromamba"), "update", "--no-rc", "--yes", "--all", "-c", forge, "-p", prefix]
    run(*update)
    assert_repaired(prefix)
    (prefix / "conda-meta" / "pinned").unlink()
    run(*update)
    assert installed(prefix)["arrays"] == "2.6 py311_0"


@pytest.mark.slow
def test_conda_repairs_its_own_and_a_version_once_typed_does_not_come_back(
    forge, tmp_path, monkeypatch
):
    conda, prefix = Conda(tmp_path / "conda"), tmp_path / "env"
    for name, value in {**conda.variables, "CONDA_EXE": conda.program}.items():
        monkeypatch.setenv(name, str(value))
    conda("create", "-p", prefix, "-c", forge, *SPECS, "flow=2", CONDA_OVERRIDE_ARCHSPEC="haswell")
    plan = plan_repair(prefix, CORE_2)
    assert plan.steps[-1].startswith(f"{conda.program} install")
    plan.apply()
    conda("install", "-p", prefix, "-c", forge, "vendor", CONDA_OVERRIDE_ARCHSPEC="haswell")
    assert_repaired(prefix)


def test_a_failed_installer_leaves_the_environment_as_it_was(prefix, tmp_path, monkeypatch):
    before, plan = contents(prefix), plan_repair(prefix, CORE_2)
    (tmp_path / "a-file").touch()
    monkeypatch.setenv("CONDA_PKGS_DIRS", str(tmp_path / "a-file" / "pkgs"))
    with pytest.raises(IsaforgeError, match="micromamba failed"):
        plan.apply()
    assert contents(prefix) == before


@pytest.mark.slow
def test_a_killed_repair_can_be_run_again(plain):
    def view(folder):
        return installed(folder), (folder / "conda-meta" / "pinned").read_text()

    survives_kills(plain, "fit", plain, "--cpu", "core2", "--apply", view=view)


@pytest.mark.parametrize("first", ["run", "audit"])
def test_a_crash_is_cured_by_following_the_advice_to_the_letter(plain, first):
    load = [sys.executable, "-c", f"import ctypes; ctypes.CDLL('{plain}/lib/liblib.so')"]
    commands = {
        "run": ["run", "--cpu", "core2", "--", *load],
        "audit": ["audit", plain, "--cpu", "core2"],
    }
    failed = isaforge(*commands[first], status=None)
    assert failed.returncode
    advice = re.search(r"Next: .*?(isaforge .*)", failed.stdout + failed.stderr)[1]
    run("sh", "-c", advice)
    isaforge(*commands[first])


def test_a_package_that_a_killed_installer_had_taken_out_comes_back(prefix):
    (prefix / "conda-meta" / "isaforge-repair").write_text("# version 1\nflow\nframes\n")
    (prefix / "conda-meta" / "frames-1.0-0.json").unlink()
    plan_repair(prefix, CORE_2).apply()
    assert_repaired(prefix)
    assert not (prefix / "conda-meta" / "isaforge-repair").exists()


def test_a_dependency_that_only_the_newer_version_had_goes_with_it(tmp_path, monkeypatch):
    monkeypatch.setenv("MAMBA_ROOT_PREFIX", str(tmp_path / "mamba"))
    upstream = Upstream(tmp_path / "channel")
    upstream.add("turbo", "1", 3)
    upstream.add("viewer", "1", 1)
    upstream.add("viewer", "2", 1, depends=["turbo"])
    micromamba_create(tmp_path / "env", ["viewer"], [upstream.publish()])
    plan_repair(tmp_path / "env", CORE_2).apply()
    assert installed(tmp_path / "env") == {"viewer": "1 0"}


def test_what_runs_is_left_alone_and_needs_no_channel(prefix, monkeypatch):
    (prefix / "conda-meta" / "pip-1-0.json").unlink()
    monkeypatch.setenv("CONDA_CHANNELS", "/gone")
    assert plan_repair(prefix, Machines((named_cpu("haswell"),))).steps == ()


def test_the_users_pins_hold(prefix):
    (prefix / "conda-meta" / "pinned").write_text("# mine\narrays >=2.5\n")
    plan = plan_repair(prefix, CORE_2)
    (unfit,) = plan.fitted.unfit
    assert (unfit.cause.package.name, unfit.runs.version) == ("arrays", "2.3")
    plan.apply()
    assert installed(prefix)["flow"] == "2.0 cpu_py311_4"
    assert (prefix / "conda-meta" / "pinned").read_text().endswith("\n# mine\narrays >=2.5\n")


def test_an_environment_of_pixi_is_sent_to_its_manifest(prefix):
    (prefix / "conda-meta" / "pixi").write_text("{}")
    with pytest.raises(IsaforgeError, match="pixi would undo"):
        plan_repair(prefix, CORE_2)
