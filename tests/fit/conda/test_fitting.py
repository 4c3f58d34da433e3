"""Fitted specs, installed by stock solvers on a newer machine."""

import pytest

from isaforge.conda.gate import level_dependency, level_gate
from isaforge.fit.conda.fitting import fit_specs
from isaforge.fit.search.backend import ConflictError
from isaforge.fit.target import Machines
from isaforge.isa.parse import parse_cpu
from isaforge.levels.names import CONDA_FORGE_GATE
from support.channels import Upstream
from support.forge import small_forge
from support.solvers import SOLVERS, would_install


@pytest.fixture(scope="module")
def forge(tmp_path_factory):
    return small_forge(tmp_path_factory.mktemp("forge"))


def fit(specs, channel, *cpus, python=None, **options):
    machines = Machines(tuple(map(parse_cpu, cpus)), python)
    return fit_specs(specs, [str(channel), "nodefaults"], machines, **options)


def added(fitted):
    return [change.spec for change in fitted.changes]


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_newer_machine_installs_what_was_audited(forge, solver):
    fitted = fit(["flow", "frames"], forge, "core2", "haswell")
    assert added(fitted) == ["arrays <2.4", "flow ==2.0 cpu_py311_4"]
    chosen = would_install(solver, ["flow", "frames", *added(fitted)], [forge], "haswell")
    audited = {each.name: (each.version, each.build) for each in fitted.packages}
    assert {name for name in chosen if audited[name] != chosen[name]} == {CONDA_FORGE_GATE}


@pytest.mark.parametrize(
    ("specs", "cpu", "python", "changes"),
    [
        (["flow"], "nehalem", None, ["flow ==2.0 cpu_py311_4"]),
        (["flow"], "nehalem", "3.12", ["flow ==1.0 cpu_py312_0"]),
        (["flow <2"], "nehalem", None, ["flow >=1.0"]),
        (["flow 0.5"], "nehalem", None, []),
        (["flow 2.0 *_4"], "nehalem", None, []),
        (["frames"], "nehalem", None, []),
        (["frames", "arrays <2.3"], "core2", None, []),
    ],
)
def test_only_what_is_needed_is_added(forge, specs, cpu, python, changes):
    assert added(fit(specs, forge, cpu, python=python)) == changes


def test_a_build_with_its_level_in_its_name_may_still_be_updated(tmp_path):
    upstream = Upstream(tmp_path)
    for level in (1, 3):
        build = {"build": f"x86_64_v{level}_0", "build_number": level}
        upstream.add("demo", "1", level, depends=level_dependency(level), **build)
    (spec,) = added(fit(["demo"], upstream.publish(level_gate()), "nehalem"))
    upstream.add("demo", "2", 1, build="x86_64_v1_0")
    chosen = would_install("micromamba", [spec], [upstream.publish()], "haswell")
    assert chosen["demo"] == ("2", "x86_64_v1_0")


def test_another_python_is_taken_where_only_it_has_a_build_that_runs(tmp_path):
    upstream = Upstream(tmp_path)
    upstream.pythons("3.11", "3.12")
    upstream.add("lib", "1", 1, python="3.11")
    upstream.add("lib", "2", 3, python="3.12")
    assert added(fit(["lib"], upstream.publish(), "nehalem")) == ["lib <2"]
    assert fit(["lib", "python=3.12"], upstream.folder, "nehalem").unfit


def test_a_build_for_this_machines_gpu_is_not_given_up_for_a_newer_version(tmp_path, monkeypatch):
    upstream = Upstream(tmp_path)
    upstream.add("net", "1", 1, build="cuda_0", depends=["__cuda"])
    upstream.add("net", "2", 1, build="cpu_0", track_features="cpu")
    upstream.add("net", "2", 3, build="cpu_1", track_features="cpu", depends=level_dependency(3))
    monkeypatch.setenv("CONDA_OVERRIDE_CUDA", "12")
    fitted = fit(["net"], upstream.publish(level_gate()), "nehalem")
    assert list(map(str, fitted.packages)) == ["net 1 cuda_0"]


def test_of_many_rebuilds_only_the_first_and_the_last_are_audited(tmp_path):
    upstream = Upstream(tmp_path)
    upstream.add("lib", "1", 1)
    for number in range(9):
        build = {"build": f"h000000{number}_{number}_cpu", "build_number": number}
        upstream.add("lib", "2", 3, **build)
    upstream.publish()
    for between in tmp_path.glob("*/lib-2-*_[1-7]_cpu.conda"):
        between.unlink()
    assert added(fit(["lib"], tmp_path, "nehalem")) == ["lib <2"]


def test_where_nothing_runs_the_rest_is_still_fitted(forge):
    fitted = fit(["vendor", "frames"], forge, "core2")
    assert [each.cause.package.name for each in fitted.unfit] == ["vendor"]
    assert added(fitted) == ["arrays <2.4"]
    assert not fit(["vendor"], forge, "core2", allow=["vendor"]).unfit


def test_the_users_own_conflict_is_an_error(forge):
    with pytest.raises(ConflictError, match="arrays"):
        fit(["tables"], forge, "haswell", constraints=["arrays <2.2"])
