"""The selector's logic, on small channels with real libraries and the real solvers."""

import json
import shutil
from pathlib import Path

import pytest

from isaforge.base.errors import IsaforgeError
from isaforge.conda.channels.index import publish
from isaforge.conda.package import Package
from isaforge.fit.selector import SelectorRequest, make_selector
from support.channels import CARRYLESS, Upstream
from support.forge import installed, small_forge
from support.kills import survives_kills
from support.packages import compiled, library
from support.programs import DATA, emulated, isaforge, isaforge_json, need, run
from support.solvers import SOLVERS, micromamba_create, would_install


def select(spec, upstream, folder, **options):
    return make_selector(
        SelectorRequest(spec, (str(upstream),), override_channels=True, **options), folder
    )


def found(selector):
    return {
        (slot.level, slot.python): slot.build and f"{slot.build.version} {slot.build.build}"
        for slot in selector.slots
    }


def bounds(selector, level):
    return {bound.spec for slot in selector.slots if slot.level == level for bound in slot.bounds}


@pytest.fixture(scope="module")
def forge(tmp_path_factory):
    return small_forge(tmp_path_factory.mktemp("forge"))


@pytest.fixture(scope="module")
def flow(forge, tmp_path_factory):
    return select("flow", forge, tmp_path_factory.mktemp("flow"))


@pytest.fixture(scope="module")
def arrays(forge, tmp_path_factory):
    return select("arrays", forge, tmp_path_factory.mktemp("arrays"))


def test_each_level_gets_its_newest_build_and_the_audit_finds_the_bound(flow):
    assert found(flow) == {
        (1, "3.11"): "2.0 cpu_py311_4",
        (1, "3.12"): "1.0 cpu_py312_0",
        (2, "3.11"): "2.0 cpu_py311_4",
        (2, "3.12"): "1.0 cpu_py312_0",
        (3, "3.11"): "2.0 cpu_py311_54",
        (3, "3.12"): "2.0 cpu_py312_54",
    }
    assert [bounds(flow, level) for level in (1, 2, 3)] == [{"arrays <2.4"}, set(), set()]
    assert flow.complete
    assert not flow.gated_records


def test_without_the_selector_an_old_cpu_gets_an_ancient_build(forge):
    assert would_install("micromamba", ["flow"], [forge], "core2")["flow"].version == "0.5"


@pytest.mark.parametrize("solver", SOLVERS)
def test_an_old_cpu_gets_the_newest_version_and_a_dependency_that_runs(flow, forge, solver):
    chosen = would_install(solver, ["flow", "frames"], [flow.folder, forge], "core2", strict=True)
    assert chosen["flow-base"] == ("2.0", "cpu_py311_4")
    assert chosen["arrays"].version == "2.3"


@pytest.mark.parametrize("solver", ["micromamba", "rattler"])
@pytest.mark.parametrize(
    ("cpu", "build", "arrays_version"),
    [
        ("zen9", "cpu_py311_4", "2.3"),
        ("x86_64_v2", "cpu_py311_4", "2.6"),
        ("nehalem", "cpu_py311_4", "2.6"),
        ("haswell", "cpu_py312_54", "2.6"),
        ("zen3", "cpu_py312_54", "2.6"),
    ],
)
def test_every_cpu_gets_its_level_even_one_that_upstreams_gate_lacks(
    flow, forge, solver, cpu, build, arrays_version
):
    chosen = would_install(solver, ["flow"], [flow.folder, forge], cpu, strict=True)
    assert (chosen["flow-base"].build, chosen["arrays"].version) == (build, arrays_version)


def test_another_python_gets_the_build_that_runs_with_it(flow, forge):
    specs = ["flow", "python=3.12"]
    chosen = would_install("micromamba", specs, [flow.folder, forge], "core2", strict=True)
    assert (chosen["flow"].version, chosen["arrays"].version) == ("1.0", "2.3")


def test_the_front_still_matches_what_matched_the_published_build(flow, forge):
    chosen = would_install(
        "rattler", ["flow ==2.0 cpu*_4"], [flow.folder, forge], "core2", strict=True
    )
    assert chosen["flow"].build == "cpu_py311_x86_64_v1_4"


def test_what_an_emulated_core_2_installs_runs_there(flow, forge, tmp_path):
    prefix = tmp_path / "env"
    micromamba_create(prefix, ["flow"], [flow.folder, forge], model="core2duo", strict=True)
    libraries = sorted(map(str, prefix.glob("lib/*.so")))
    assert len(libraries) == 2
    emulated("core2duo", "-E", f"LD_PRELOAD={':'.join(libraries)}", shutil.which("true"))


def test_rattler_build_makes_the_channels_packages_from_its_recipe(flow, tmp_path):
    build = [need("rattler-build"), "build", "--test", "skip", "-c", flow.folder]
    run(*build, "--recipe", flow.recipe, "--output-dir", tmp_path)
    built, written = ({p.name for p in each.glob("*/*.conda")} for each in (tmp_path, flow.folder))
    assert built == written


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_package_that_holds_files_gets_gated_records(arrays, forge, solver):
    assert arrays.gated_records
    for cpu, version in [("core2", "2.3"), ("haswell", "2.6")]:
        chosen = would_install(solver, ["arrays"], [arrays.folder, forge], cpu, strict=True)
        assert chosen["arrays"] == (version, "py312_0")


@pytest.mark.parametrize("name", ["flow", "arrays"])
def test_a_pin_gives_a_new_cpu_what_runs_on_an_old_one(request, forge, name):
    channels = [request.getfixturevalue(name).folder, forge]
    chosen = would_install("micromamba", [f"{name}-x86-64-v1"], channels, "haswell", strict=True)
    assert chosen["arrays"].version == "2.3"


def test_one_file_serves_several_levels_each_with_its_own_bounds(tmp_path):
    upstream = Upstream(tmp_path / "upstream")
    upstream.add("dep", "1", 1)
    upstream.add("dep", "2", 2)
    upstream.add("tool", "1", 1, depends=["dep"], suffix=".tar.bz2", track_features="shunned")
    channels = [select("tool", upstream.publish(), tmp_path / "out").folder, upstream.folder]
    assert (
        would_install("micromamba", ["tool"], channels, "nehalem", strict=True)["dep"].version
        == "2"
    )
    micromamba_create(tmp_path / "env", ["tool"], channels, archspec="core2", strict=True)
    assert (tmp_path / "env" / "lib" / "libtool.so").exists()
    assert (tmp_path / "env" / "conda-meta" / "dep-1-0.json").exists()


@pytest.mark.parametrize("pinned", [False, True])
def test_versions_are_bisected_and_not_tried_one_by_one(tmp_path, pinned):
    upstream = Upstream(tmp_path / "upstream")
    for version in range(1, 65):
        upstream.add("dep", str(version), 1 if version <= 21 else 3)
        upstream.add("app", str(version), depends=[f"dep {version} 0" if pinned else "dep"])
    selector = select("app", upstream.publish(), tmp_path / "out", levels=(1,))
    assert {str(each) for each in selector.slots[0].environment} >= {"dep 21 0"}
    assert len(selector.audited) <= 16


def test_old_releases_that_fail_too_do_not_hide_the_good_ones(tmp_path):
    upstream = Upstream(tmp_path / "upstream")
    for version in range(1, 17):
        upstream.add("dep", str(version), 1 if version in (13, 14) else 3)
    upstream.add("app", "1", depends=["dep"])
    selector = select("app", upstream.publish(), tmp_path / "out", levels=(1,))
    assert "dep 14 0" in map(str, selector.slots[0].environment)


def test_builds_of_one_version_are_told_apart(tmp_path):
    upstream = Upstream(tmp_path / "upstream")
    upstream.add("dep", "1", 1)
    upstream.add("dep", "2", 1, build="plain_0")
    upstream.add("dep", "2", 3, build="fast_1", build_number=1)
    upstream.add("app", "1", depends=["dep"])
    folder = upstream.publish()
    assert bounds(select("app", folder, tmp_path / "a"), 1) == {"dep ==2 plain_0"}
    assert list(found(select("dep", folder, tmp_path / "b")).values()) == [
        "2 plain_0",
        "2 plain_0",
        "2 fast_1",
    ]


def test_a_metapackage_that_its_environment_names_exactly_keeps_its_build_string(tmp_path):
    upstream = Upstream(tmp_path / "upstream")
    upstream.add("libblas", "3", 1, constrains=["blas 2 open"])
    upstream.add("blas", "2", build="open", depends=["libblas"])
    channels = [select("blas", upstream.publish(), tmp_path / "out").folder, upstream.folder]
    assert (
        would_install("micromamba", ["blas"], channels, "core2", strict=True)["blas"].build
        == "open"
    )


def test_several_offenders_are_each_held_back(tmp_path):
    upstream = Upstream(tmp_path / "upstream")
    for version, level in [("1", 1), ("2", 2), ("3", 3)]:
        upstream.add("inner", version, level)
        upstream.add("outer", version, level, depends=["inner"])
    upstream.add("app", "1", depends=["outer"])
    selector = select("app", upstream.publish(), tmp_path / "out")
    assert bounds(selector, 1) == {"inner <2", "outer <2"}
    assert bounds(selector, 2) == {"inner <3", "outer <3"}


def test_a_side_module_that_needs_more_is_named_and_does_not_cost_the_build(tmp_path):
    source = "int work(long x) { return __builtin_popcountl(x); } void PyInit_m(void) {}"
    files = {f"big/m{number}.so": compiled(source, "-march=x86-64") for number in range(30)}
    upstream = Upstream(tmp_path / "upstream")
    upstream.add("big", "1", files=files | {"big/lite.so": compiled(source, "-march=x86-64-v2")})
    result = isaforge("selector", "big", "-c", upstream.publish(), "-o", tmp_path / "out")
    assert "big 1 runs at v1, but big/lite.so requires POPCNT" in result.stderr
    assert "at v2, but" not in result.stderr


def test_a_need_that_the_gate_takes_for_granted_is_named(tmp_path):
    upstream = Upstream(tmp_path / "upstream")
    upstream.add("hash", "1", 1)
    upstream.add("hash", "2", files={"lib/libhash.so": compiled(CARRYLESS, "-mpclmul")})
    slots = select("hash", upstream.publish(), tmp_path / "out").slots
    assert [slot.build.version for slot in slots] == ["1", "1", "2"]
    assert [[need.missing for need in slot.assumed] for slot in slots] == [[], [], [{"pclmulqdq"}]]


def test_what_is_audited_is_what_strict_priority_installs(tmp_path, monkeypatch):
    first, second = Upstream(tmp_path / "first"), Upstream(tmp_path / "second")
    first.add("app", "1", depends=["dep"])
    first.add("dep", "1", 3)
    second.add("dep", "2", 1)
    monkeypatch.setenv("CONDA_CHANNEL_PRIORITY", "disabled")
    selector = select(f"{first.publish()}::app", second.publish(), tmp_path / "out")
    assert selector.empty_levels == (1, 2)


@pytest.mark.parametrize("cpu", ["cpu_0", "nocuda_0"])
def test_cpu_builds_are_preferred_unless_cuda_is_asked_for(tmp_path, cpu):
    upstream = Upstream(tmp_path / "upstream")
    upstream.add("net", "1", 1, build=cpu)
    upstream.add("net", "1", 1, build="cuda12_200", build_number=200, depends=["__cuda >=12"])
    upstream.add("net", "2", 1, build="cuda13_200", build_number=200, depends=["__cuda >=13"])
    folder = upstream.publish()
    assert found(select("net", folder, tmp_path / "a"))[1, None] == f"1 {cpu}"
    assert found(select("net", folder, tmp_path / "b", cuda="12.4"))[1, None] == "1 cuda12_200"


@pytest.mark.parametrize(("level", "empty"), [(3, [1, 2]), (4, [1, 2, 3])])
def test_where_nothing_runs_it_says_so_and_the_solver_refuses(tmp_path, level, empty):
    upstream = Upstream(tmp_path / "upstream")
    upstream.add("vendor", "1", level)
    result = isaforge(
        "selector", "vendor", "-c", upstream.publish(), "-o", tmp_path / "out", status=1
    )
    assert [n for n in (1, 2, 3) if f"No build of vendor runs at v{n}" in result.stdout] == empty
    channels = [tmp_path / "out", upstream.folder]
    assert would_install("micromamba", ["vendor"], channels, "nehalem", strict=True) is None


def test_a_python_that_was_asked_for_and_has_no_build_is_a_finding(forge, tmp_path):
    selector = select("flow", forge, tmp_path, pythons=("3.11", "3.13"), levels=(1,))
    assert found(selector) == {(1, "3.11"): "2.0 cpu_py311_4", (1, "3.13"): None}
    assert not selector.complete


def test_only_supported_pythons_are_served_unasked(tmp_path):
    upstream = Upstream(tmp_path / "upstream")
    upstream.pythons(*(f"3.{minor}" for minor in range(8, 15)))
    for python in ("3.8", "3.9", "3.12"):
        upstream.add("app", "1", 1, python=python)
    upstream.add("relic", "1", 1, python="3.8")
    folder = upstream.publish()
    assert list(found(select("app", folder, tmp_path / "a", levels=(1,)))) == [(1, "3.12")]
    assert list(found(select("relic", folder, tmp_path / "b", levels=(1,)))) == [(1, "3.8")]


def test_the_report_gives_the_reason_and_the_line_that_installs(forge, tmp_path):
    shown = isaforge("selector", "flow", "-c", forge, "-o", "out", cwd=tmp_path).stdout
    assert "arrays <2.4 at v1: arrays 2.6 py311_0 requires" in shown
    assert f"conda install --strict-channel-priority -c {tmp_path}/out -c {forge} flow" in shown
    assert "channel_priority: strict" in shown
    assert "install your level's pin, such as flow-x86-64-v1" in shown
    document = isaforge_json("selector", "selector", "flow", "-c", forge, "-o", tmp_path / "out")
    assert document["builds"][0]["constraints"][0]["cause"]["name"] == "arrays"


def listed(channel):
    index = json.loads((channel / "linux-64" / "repodata.json").read_text())
    return index["packages.conda"]


def test_a_second_run_lists_its_own_packages_anew_and_keeps_another_selectors(forge, tmp_path):
    select("arrays", forge, tmp_path)
    select("flow", forge, tmp_path)
    first = listed(tmp_path)
    select("flow<2", forge, tmp_path)
    assert not [name for name in listed(tmp_path) if "-2.0-" in name]
    run(Path(need("conda")).with_name("python"), "-m", "conda_index", tmp_path)
    assert not [name for name in listed(tmp_path) if "-2.0-" in name]
    select("flow", forge, tmp_path)
    assert listed(tmp_path).keys() == first.keys()


def test_a_lock_file_outlasts_a_refresh_that_changes_builds_and_bounds(tmp_path):
    upstream, out = Upstream(tmp_path / "upstream"), tmp_path / "out"
    upstream.add("dep", "1", 1)
    upstream.add("app", "1", depends=["dep"])
    select("app", upstream.publish(), out)
    micromamba_create(tmp_path / "a", ["app-x86-64-v1"], [out, upstream.folder], strict=True)
    export = [need("micromamba"), "env", "export", "--explicit", "--md5", "-p", tmp_path / "a"]
    (tmp_path / "lock.txt").write_text(run(*export).stdout)

    upstream.add("dep", "2", 2)
    select("app", upstream.publish(), out)
    assert (
        would_install("micromamba", ["app"], [out, upstream.folder], "core2")["dep"].version == "1"
    )
    upstream.add("app", "2", depends=["dep"])
    select("app", upstream.publish(), out)
    create = [need("micromamba"), "create", "--no-rc", "--yes", "-r", tmp_path / "empty-cache"]
    run(*create, "-p", tmp_path / "b", "--file", tmp_path / "lock.txt")
    assert installed(tmp_path / "b") == installed(tmp_path / "a")


@pytest.mark.parametrize(("python", "version"), [("3.11", "2.0"), ("3.12", "1.0")])
def test_a_pin_has_the_version_of_the_build_that_it_installs(flow, forge, python, version):
    specs = ["flow-x86-64-v1", f"python={python}"]
    chosen = would_install("micromamba", specs, [flow.folder, forge], "haswell", strict=True)
    assert chosen["flow-x86-64-v1"].version == chosen["flow"].version == version


def test_a_killed_refresh_can_be_run_again(tmp_path):
    upstream, out = Upstream(tmp_path / "upstream"), tmp_path / "out"
    upstream.add("app", "1", 1)
    select("app", upstream.publish(), out, levels=(1,))
    upstream.add("app", "2", 1)
    options = ["-c", upstream.publish(), "-o", out, "--levels", "1"]
    survives_kills(out, "selector", "app", *options, quick=True)


def test_a_selector_among_the_configured_channels_is_not_its_own_source(
    forge, tmp_path, monkeypatch
):
    select("flow<2", forge, tmp_path)
    monkeypatch.setenv("CONDA_CHANNELS", f"{tmp_path},{forge}")
    assert found(make_selector(SelectorRequest("flow"), tmp_path))[1, "3.11"] == "2.0 cpu_py311_4"


def test_packages_that_others_put_in_the_folder_are_never_replaced(forge, tmp_path):
    publish(tmp_path, [Package("flow", "9", "0")])
    with pytest.raises(IsaforgeError, match=r"flow-9-0\.conda is not from an earlier selector"):
        select("flow", forge, tmp_path)
    with pytest.raises(IsaforgeError, match="a channel that the builds come from"):
        select("flow", forge, forge)


def test_a_manifest_of_version_1_is_read_and_a_newer_one_refused(forge, tmp_path):
    manifest = tmp_path / "recipes" / "flow-linux-64" / "selector.json"
    publish(tmp_path, [Package("flow", "0.1", "x86_64_v1_0", subdir="linux-64")])
    manifest.parent.mkdir(parents=True)
    shutil.copy(DATA / "selector-v1.json", manifest)
    select("flow", forge, tmp_path)
    assert not [name for name in listed(tmp_path) if name.startswith("flow-0.1-")]
    manifest.write_text(json.dumps({"version": 2}))
    with pytest.raises(IsaforgeError, match="newer isaforge"):
        select("flow", forge, tmp_path)


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("flw", {}, "there is no package flw"),
        ("https://example.org/linux-64/flow-1-0.conda", {}, "there is no package"),
        ("flow>9", {}, "no build matches"),
        ("flow[", {}, "is not a conda package spec"),
        ("flow", {"pythons": ("three",)}, "is not a Python version"),
        ("flow", {"pythons": ("3.13",)}, "has no build for Python 3.13"),
        ("orphan", {}, "cannot be installed at any of these levels"),
        ("flow", {"cuda": "a b"}, "is not a version of cuda"),
    ],
)
def test_a_wrong_request_writes_nothing(forge, tmp_path, spec, options, message):
    with pytest.raises(IsaforgeError, match=message):
        select(spec, forge, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_build_that_cannot_be_audited_is_never_selected(tmp_path):
    upstream = Upstream(tmp_path / "upstream")
    upstream.add("app", "1", files={"lib/libapp.so": library(tmp_path).read_bytes()[:300]})
    with pytest.raises(IsaforgeError, match=r"cannot audit app 1 0: .*lib/libapp\.so"):
        select("app", upstream.publish(), tmp_path / "out")
