import pytest

from isaforge.artifacts.claims import conda_claim
from isaforge.artifacts.conda import CondaPackage
from isaforge.conda.channels.index import publish
from isaforge.conda.gate import (
    admitted,
    floor_cpu,
    gate_dependencies,
    gate_packages,
    level_dependency,
    level_gate,
    level_tag,
    pins,
)
from isaforge.conda.metapackage_recipe import metapackage_recipe
from isaforge.conda.package import Package
from isaforge.isa.features import CONDA_FLOOR, FEATURES, level_features
from support.programs import need, run
from support.solvers import SOLVERS, would_install

LEVEL, FEATURE = "_isaforge-x86-64-level", "_isaforge-x86-64-feature-"


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("channel")
    builds = [
        Package("demo", "1.0", f"{level_tag(n)}_{n}", n, tuple(level_dependency(n)), (), "linux-64")
        for n in (1, 2, 3)
    ]
    avx = tuple(gate_dependencies({"avx"}))
    needs_avx = Package("avx", "1.0", "0", depends=avx)
    publish(folder, [*builds, needs_avx, *gate_packages(avx), *pins("demo", "1.0", (1, 2, 3))])
    return folder


@pytest.mark.parametrize("solver", ["micromamba", "rattler"])
@pytest.mark.parametrize(
    ("cpu", "level"),
    {"core2": 1, "k10": 1, "zen9": 1, "nehalem": 2, "sandybridge": 2, "zen3": 3, "zen4": 3}.items(),
)
def test_a_plain_install_gets_the_highest_level_that_the_cpu_runs(channel, solver, cpu, level):
    assert would_install(solver, ["demo"], [channel], cpu)["demo"].build.startswith(
        level_tag(level)
    )


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_pin_gives_a_lower_level_on_a_better_cpu(channel, solver):
    chosen = would_install(solver, ["demo", "demo-x86-64-v2"], [channel], "haswell")
    assert chosen["demo"].build == "x86_64_v2_2"


def test_a_pin_cannot_force_a_level_that_the_cpu_lacks(channel):
    assert would_install("micromamba", ["demo-x86-64-v3"], [channel], "nehalem") is None


@pytest.mark.parametrize(
    ("cpu", "installs"),
    {"sandybridge": True, "x86_64_v3": True, "westmere": False, "x86_64_v2": False}.items(),
)
def test_a_need_for_avx_alone_reaches_sandy_bridge(channel, cpu, installs):
    assert bool(would_install("micromamba", ["avx"], [channel], cpu)) is installs


@pytest.mark.parametrize(
    ("required", "gates"),
    [
        (set(), []),
        (CONDA_FLOOR, []),
        ({"ssse3"}, [f"{FEATURE}ssse3"]),
        ({"sse4_1"}, [f"{LEVEL} >=2"]),
        ({"sse4_2", "avx"}, [f"{LEVEL} >=2", f"{FEATURE}avx"]),
        ({"avx", "pclmulqdq"}, [f"{LEVEL} >=2", f"{FEATURE}avx"]),
        ({"sse4_2", "pclmulqdq"}, [f"{LEVEL} >=2", f"{FEATURE}pclmulqdq"]),
        (level_features(3) | {"pclmulqdq"}, [f"{LEVEL} >=3"]),
        ({"avx512f", "avx512bw", "avx512_vnni"}, [f"{LEVEL} >=4", f"{FEATURE}avx512_vnni"]),
    ],
)
def test_a_requirement_gets_the_fewest_gates(required, gates):
    assert gate_dependencies(required) == gates


@pytest.mark.parametrize("feature", sorted(set(FEATURES) - CONDA_FLOOR))
def test_the_gates_of_a_feature_admit_just_the_cpus_that_have_it(feature):
    gates = gate_dependencies({feature})
    names = {cpu.archspec for cpu in admitted(())}
    for gate in gates:
        lowest = int(gate.partition(">=")[2] or 1)
        names &= {each.build for each in gate_packages([gate]) if int(each.version) >= lowest}
    assert names == {cpu.archspec for cpu in admitted({feature})}
    assert not conda_claim(gates).exceeded_by({feature})


def test_v1_is_conda_forges_floor():
    assert floor_cpu(1).features == CONDA_FLOOR


def test_rattler_build_makes_the_same_packages_from_the_recipe(tmp_path):
    front = Package("demo", "1.10", "v1_7", 7, ("other >=2",), ("numpy <2.4.0",), "linux-64")
    packages = [*level_gate()[:3], front, *pins("demo", "1.10", [1])]
    (tmp_path / "recipe.yaml").write_text(metapackage_recipe("demo-selector", packages))
    build = [need("rattler-build"), "build", "--test", "skip", "-c", tmp_path / "empty"]
    publish(tmp_path / "empty")
    run(*build, "--output-dir", tmp_path / "out", "--recipe", tmp_path / "recipe.yaml")
    for package in packages:
        index = CondaPackage(tmp_path / "out" / package.subdir / package.file_name).index()
        assert index["build_number"] == package.build_number
        assert tuple(index.get("depends", ())) == package.depends
        assert tuple(index.get("constrains", ())) == package.constrains
