"""What no solver sees, what overrules the plugin, and what happens when it cannot work."""

import shutil

import pytest

from support.forge import installed
from support.packages import library, pack_conda
from support.server import serving

slow = pytest.mark.slow
CORE_2 = {"ISAFORGE_CPU": "core2"}


def explicit(folder, *files):
    lines = ["@EXPLICIT", *(file.as_uri() for file in files)]
    (folder / "explicit.txt").write_text("\n".join(lines) + "\n")
    return ["--file", folder / "explicit.txt"]


@pytest.fixture
def crashing(conda, tmp_path):
    conda("create", "-p", tmp_path / "made", "arrays=2.6", "python=3.11", ISAFORGE_PLUGIN="off")
    return tmp_path / "made"


@pytest.mark.parametrize("checks", ["disabled", pytest.param("warn", marks=slow)])
def test_an_explicit_file_is_refused_before_anything_is_linked(conda, forge, tmp_path, checks):
    listed = explicit(tmp_path, forge / "linux-64" / "arrays-2.5-py311_0.conda")
    create = ["create", "-p", tmp_path / "env", *listed]
    document = conda.json(*create, status=1, CONDA_SAFETY_CHECKS=checks, **CORE_2)
    assert "arrays 2.5 py311_0 will not run on core2" in document["message"]
    assert "The newest that runs is arrays 2.3" in document["message"]
    assert not list(tmp_path.glob("env/**/*.*"))


def test_the_doctor_names_what_will_not_run_and_its_fix_replaces_it(conda, crashing):
    doctor = ["doctor", "-p", crashing]
    assert "arrays 2.6 py311_0 will not run on core2" in conda(*doctor, **CORE_2).stdout
    if conda(*doctor, "cpu", "--fix", "--yes", status=None, **CORE_2).returncode == 2:
        pytest.skip("this conda's doctor has no fixes")
    assert installed(crashing)["arrays"] == "2.3 py311_0"
    assert "arrays <2.4" in (crashing / "conda-meta" / "pinned").read_text()


@slow
def test_a_clone_is_checked_and_inherits_the_cpu_and_the_pins(conda, crashing, tmp_path):
    said = conda("create", "-p", tmp_path / "a", "--clone", crashing, status=1, **CORE_2).stderr
    assert "arrays 2.6 py311_0 will not run" in said
    assert not installed(tmp_path / "a")
    conda("create", "-p", tmp_path / "b", "arrays", **CORE_2)
    conda("create", "-p", tmp_path / "c", "--clone", tmp_path / "b")
    conda("rename", "-p", tmp_path / "c", tmp_path / "d")
    for name in ("pinned", "isaforge"):
        assert len({(tmp_path / each / "conda-meta" / name).read_text() for each in "bd"}) == 1


@slow
def test_a_build_that_was_allowed_once_may_stay(conda, tmp_path):
    create = ["create", "-p", tmp_path / "env", "arrays"]
    said = conda(*create, ISAFORGE_ALLOW="arrays", **CORE_2).stderr
    assert "warning: arrays 2.6 py312_0 will not run" in said
    assert "isaforge" not in conda("install", "-p", tmp_path / "env", "frames").stderr
    assert installed(tmp_path / "env")["arrays"] == "2.6 py312_0"


@slow
def test_what_is_there_already_and_cannot_be_cured_only_warns(conda, crashing):
    said = conda("install", "-p", crashing, "frames", **CORE_2).stderr
    assert "warning: arrays 2.6 py311_0 will not run" in said
    assert "frames" in installed(crashing)


@slow
def test_a_package_of_which_the_audit_is_unsure_only_warns(conda, tmp_path):
    damaged = pack_conda(
        tmp_path / "linux-64", {"lib/liba.so": library(tmp_path).read_bytes()[:300]}
    )
    said = conda("create", "-p", tmp_path / "env", *explicit(tmp_path, damaged), **CORE_2).stderr
    assert "warning: unsure whether demo 1.0 0 runs" in said
    assert "demo" in installed(tmp_path / "env")


@slow
@pytest.mark.parametrize(
    ("settings", "version"),
    [("isaforge_cpu: core2", "2.3"), ("isaforge_cpu: core2\n  isaforge_enabled: false", "2.6")],
)
def test_the_settings_of_a_condarc(conda, tmp_path, settings, version):
    (tmp_path / "condarc").write_text(f"plugins:\n  {settings}\n")
    conda("create", "-p", tmp_path / "env", "arrays", CONDARC=tmp_path / "condarc")
    assert installed(tmp_path / "env")["arrays"].startswith(version)


@slow
def test_a_mistyped_cpu_stops_the_install(conda, tmp_path):
    said = conda("create", "-p", tmp_path / "env", "arrays", ISAFORGE_CPU="nehalm", status=1).stderr
    assert "ISAFORGE_CPU: unknown CPU 'nehalm'; did you mean nehalem?" in said


@pytest.mark.parametrize(
    "program", ["/gone/isaforge", pytest.param(shutil.which("false"), marks=slow)]
)
def test_without_isaforge_conda_warns_once_and_goes_on(conda, tmp_path, program):
    broken = {"CONDA_PLUGINS_ISAFORGE_COMMAND": program, "BROKEN": "1"}
    result = conda("create", "-p", tmp_path / "env", "arrays", "--json", **broken, **CORE_2)
    assert result.stderr.count("isaforge: warning: going on without") == 1
    assert '"success": true' in result.stdout
    assert installed(tmp_path / "env")["arrays"] == "2.6 py312_0"


@slow
def test_a_solver_that_cannot_be_steered_still_has_its_result_checked(conda, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import conda_libmamba_solver.state as state\nstate.get_pinned_specs = lambda prefix: ()\n"
    )
    changed = {"PYTHONPATH": tmp_path, "BROKEN": "1"}
    create = ["create", "-p", tmp_path / "env", "--solver", "libmamba", "arrays"]
    said = conda(*create, status=1, **changed, **CORE_2).stderr
    assert said.count("cannot be steered") == 1
    assert "arrays 2.6 py312_0 will not run" in said


@slow
def test_each_file_is_downloaded_once_with_condas_login_and_offline_needs_none(
    conda, forge, tmp_path
):
    with serving(forge) as server:
        server.login = "me:secret"
        own = {
            "CONDA_CHANNELS": server.url.replace("://", "://me:secret@"),
            "CONDA_PKGS_DIRS": tmp_path / "pkgs",
            "XDG_CACHE_HOME": tmp_path / "cache",
            **CORE_2,
        }
        assert "secret" not in conda("create", "-p", tmp_path / "a", "flow", **own).stderr
        files = [path for path in server.requests if path.endswith(".conda")]
        assert len(files) == len(set(files)) > len(installed(tmp_path / "a"))
    conda("create", "-p", tmp_path / "b", "flow", "--offline", **own)
    assert installed(tmp_path / "b") == installed(tmp_path / "a")
