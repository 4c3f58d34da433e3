"""The plugin in a real conda, under each solver."""

import re

import pytest

from support.forge import installed
from support.programs import isaforge_json, need, run

FOR_CORE_2 = {"flow": "2.0 cpu_py311_4", "arrays": "2.3 py311_0"}
slow = pytest.mark.slow


def history(prefix):
    return re.findall(r"# \w+ specs: (.*)", (prefix / "conda-meta" / "history").read_text())


@pytest.fixture(scope="module")
def created(conda, solver, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("created") / "env"
    return prefix, conda("create", *solver, "-p", prefix, "flow", ISAFORGE_CPU="core2")


def test_an_old_cpu_gets_the_current_build_and_a_dependency_that_runs(created):
    prefix, result = created
    assert installed(prefix).items() >= FOR_CORE_2.items()
    assert history(prefix)[0] == "['flow']"
    said = [line for line in result.stderr.splitlines() if line.startswith("isaforge:")]
    assert len(said) <= 2
    assert "core2 (x86-64-v1), keeping to arrays <2.4: arrays 2.6 requires" in said[0]


def test_the_ancient_build_that_the_solver_prefers_is_never_downloaded(conda, created):
    assert not list(conda.root.glob("pkgs/flow*-0.5-*"))


def test_with_nothing_set_a_newer_machine_keeps_to_the_cpu(conda, solver, created):
    prefix, _ = created
    pins = (prefix / "conda-meta" / "pinned").read_text()
    conda("update", *solver, "-p", prefix, "--all")
    assert installed(prefix).items() >= FOR_CORE_2.items()
    assert (prefix / "conda-meta" / "pinned").read_text() == pins


def test_a_request_that_cannot_run_is_refused_with_the_reason(conda, solver, created):
    prefix, _ = created
    before = installed(prefix)
    said = conda("install", *solver, "-p", prefix, "arrays>=2.4", status=1).stderr
    assert re.search(r"arrays 2.6 py311_0 will not run on core2 .*: it requires .*SSE4", said)
    assert "The newest that runs is arrays 2.3" in said
    assert "ISAFORGE_ALLOW=arrays" in said
    assert installed(prefix) == before


def test_micromamba_heeds_the_pins(conda, forge, created):
    update = [need("micromamba"), "update", "--no-rc", "--yes", "--all", "-c", forge]
    run(*update, "-p", created[0], env=conda.variables | {"CONDA_OVERRIDE_ARCHSPEC": "haswell"})
    assert installed(created[0]).items() >= FOR_CORE_2.items()


def test_the_record_is_a_report_that_cpu_reads(created):
    (cpu,) = isaforge_json("cpu", "cpu", created[0] / "conda-meta" / "isaforge")["cpus"]
    assert (cpu["name"], cpu["level"]) == ("core2", 1)


@slow
def test_installing_and_removing_leave_the_rest_and_its_pins_alone(conda, solver, tmp_path):
    prefix = tmp_path / "env"
    conda("create", *solver, "-p", prefix, "flow", ISAFORGE_CPU="core2")
    before, pins = installed(prefix), (prefix / "conda-meta" / "pinned").read_text()
    conda("install", *solver, "-p", prefix, "frames")
    assert installed(prefix) == before | {"frames": "1.0 0"}
    conda("remove", *solver, "-p", prefix, "frames")
    assert installed(prefix) == before
    assert (prefix / "conda-meta" / "pinned").read_text() == pins


@slow
def test_a_package_that_we_pinned_can_be_removed(conda, solver, tmp_path):
    conda("create", *solver, "-p", tmp_path / "env", "flow", "frames", ISAFORGE_CPU="core2")
    conda("remove", *solver, "-p", tmp_path / "env", "flow")
    assert "flow" not in installed(tmp_path / "env")
    assert installed(tmp_path / "env")["arrays"] == FOR_CORE_2["arrays"]


@slow
def test_a_refusal_names_the_request_that_brings_the_package(conda, solver, created):
    said = conda("install", *solver, "-p", created[0], "tables", "--no-pin", status=1).stderr
    assert re.search(r"It comes in through \S+ -> arrays", said)


@slow
@pytest.mark.parametrize(
    ("cpu", "flow", "arrays"),
    [("nehalem", "cpu_py311_4", "2.6"), ("haswell", "_54", "2.6"), ("zen3", "_54", "2.6")],
)
def test_each_cpu_gets_its_best_level_even_one_that_the_gate_lacks(
    conda, solver, tmp_path, cpu, flow, arrays
):
    create = ["create", *solver, "-p", tmp_path / "env", "--dry-run", "flow"]
    linked = {
        each["name"]: each for each in conda.json(*create, ISAFORGE_CPU=cpu)["actions"]["LINK"]
    }
    assert linked["flow"]["build_string"].endswith(flow)
    assert (linked["flow"]["version"], linked["arrays"]["version"]) == ("2.0", arrays)
    assert not (tmp_path / "env").exists()


@slow
def test_the_users_own_pins_hold_and_stay(conda, solver, tmp_path):
    prefix, own = tmp_path / "env", "# ours\r\narrays !=2.3\r\n"
    conda("create", *solver, "-p", prefix, "python=3.11", ISAFORGE_CPU="core2")
    (prefix / "conda-meta" / "pinned").write_bytes(own.encode())
    conda("install", *solver, "-p", prefix, "frames")
    assert installed(prefix)["arrays"] == "2.2 py311_0"
    assert (prefix / "conda-meta" / "pinned").read_bytes().endswith(own.encode())


@slow
def test_an_update_on_an_older_cpu_goes_back_and_on_a_newer_one_forward(conda, solver, tmp_path):
    prefix = tmp_path / "env"
    conda("create", *solver, "-p", prefix, "flow", "python=3.11", ISAFORGE_CPU="haswell")
    newest = installed(prefix)
    conda("update", *solver, "-p", prefix, "--all", ISAFORGE_CPU="core2")
    assert installed(prefix).items() >= FOR_CORE_2.items()
    conda("update", *solver, "-p", prefix, "--all", ISAFORGE_CPU="haswell")
    assert installed(prefix)["arrays"] == newest["arrays"]
    assert installed(prefix)["flow"].startswith("2.0")
    assert not any("arrays" in path.read_text() for path in prefix.glob("conda-meta/pinned"))


@slow
def test_an_environment_file_is_steered_too(conda, solver, tmp_path):
    (tmp_path / "environment.yml").write_text("dependencies: [flow, frames]\n")
    create = ["env", "create", *solver, "-p", tmp_path / "env", "-f", tmp_path / "environment.yml"]
    conda(*create, ISAFORGE_CPU="core2")
    assert installed(tmp_path / "env").items() >= FOR_CORE_2.items()


@slow
def test_a_package_that_is_only_for_newer_cpus_is_refused_by_name(conda, solver, tmp_path):
    create = ["create", *solver, "-p", tmp_path / "env"]
    said = conda(*create, "gated", ISAFORGE_CPU="core2", status=1).stderr
    assert re.search("gated 1.0 0 will not run on core2 .* requires .*AVX2", said)
    said = conda(*create, "orphan", ISAFORGE_CPU="core2", status=1)
    assert "elsewhere" in said.stdout + said.stderr
    assert "isaforge" not in said.stderr
