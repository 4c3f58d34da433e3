import json
import shlex

import pytest
from ruamel.yaml import YAML

from isaforge.conda.channels.downloads import fetch_package
from isaforge.conda.channels.index import publish
from isaforge.conda.channels.opening import open_channels
from support.packages import compiled, pack_conda
from support.programs import DATA, TOOLS, need, run
from support.server import serving
from support.solvers import would_install
from support.surveys import (
    GATE_V2,
    GATE_V3,
    add_package,
    channel_command,
    channel_json,
    file_names,
    records,
    tree,
)

FAULTY = "demo-2.0-0.conda"


def conda_index(channel, *options):
    need("conda")
    run(TOOLS / "bin/python", "-m", "conda_index", "--threads", "1", channel, *options)


def instructions(folder, subdir="linux-64"):
    return json.loads((folder / subdir / "patch_instructions.json").read_text())


def chosen(channel, archspec, solver="micromamba", name="demo"):
    return would_install(solver, [name], [channel], archspec)[name].version


def test_the_instructions_gate_the_faulty_package_and_nothing_else(channel, tmp_path):
    before = tree(channel)
    result = channel_json("patch", channel, "-o", tmp_path / "out")
    assert [(each["file_name"], each["adds"]) for each in result["gated"]] == [(FAULTY, [GATE_V2])]
    assert instructions(tmp_path / "out") == {
        "patch_instructions_version": 1,
        "packages": {},
        "packages.conda": {FAULTY: {"depends": ["base", GATE_V2]}},
        "remove": [],
        "revoke": [],
    }
    assert tree(channel) == before


def test_the_yaml_says_the_same_in_conda_forges_form(channel, tmp_path):
    add_package(channel, "wide", "1.0", 3, suffix=".tar.bz2")
    channel_command("patch", channel, "-o", tmp_path / "out")
    documents = YAML(typ="safe").load_all(tmp_path / "out/isaforge-patches.yaml")
    assert [(each["if"], each["then"]) for each in documents] == [
        (
            {"subdir_in": "linux-64", "artifact_in": [name], "timestamp_lt": after},
            [{"add_depends": [gate]}],
        )
        for name, after, gate in [
            (FAULTY, 1_700_000_000_001, GATE_V2),
            ("wide-1.0-0.tar.bz2", 1, GATE_V3),
        ]
    ]


def follow(report):
    """Run the commands with which a report ends."""
    copy, index = map(shlex.split, report.rpartition("or: ")[2].split(" && "))
    run(*copy)
    assert index[:3] == ["python", "-m", "conda_index"]
    conda_index(*index[3:])


def unindex(channel):
    for index in channel.glob("*/repodata.json"):
        index.unlink()


@pytest.mark.parametrize("is_indexed", [True, False])
def test_conda_index_applies_the_instructions_as_the_report_says(channel, tmp_path, is_indexed):
    if not is_indexed:
        unindex(channel)
    follow(channel_command("patch", channel, "-o", tmp_path / "my patches").stdout)
    assert (chosen(channel, "core2"), chosen(channel, "x86_64_v2")) == ("1.0", "2.0")


def test_conda_index_takes_the_packaged_instructions_for_a_sharded_index(channel, tmp_path):
    conda_index(channel, "--write-shards")
    follow(channel_command("patch", channel, "-o", tmp_path / "out").stdout)
    assert records(channel)[FAULTY]["depends"] == ["base", GATE_V2]
    # Without the package, the sharded index would have overwritten them.
    assert instructions(channel) == instructions(tmp_path / "out")


def test_a_gated_tar_bz2_does_not_pass_its_dependencies_to_the_conda_of_its_name(channel):
    add_package(channel, "demo", "1.0", 3, suffix=".tar.bz2", depends=["old"])
    channel_command("patch", channel, "--apply")
    conda_index(channel)
    assert records(channel)["demo-1.0-0.tar.bz2"]["depends"] == ["old", GATE_V3]
    assert records(channel)["demo-1.0-0.conda"]["depends"] == []


def test_apply_on_an_unindexed_folder_takes_effect_when_it_is_indexed(channel):
    unindex(channel)
    assert "the index lacks 1 of them" in channel_command("patch", channel, "--apply").stderr
    assert not list(channel.glob("*/repodata.json"))
    channel_command("survey", channel, "--name", "demo")
    conda_index(channel)
    assert (chosen(channel, "core2"), chosen(channel, "x86_64_v2")) == ("1.0", "2.0")


def test_undo_ungates_in_an_index_that_was_first_made_after_the_patch(channel):
    unindex(channel)
    channel_command("patch", channel, "--apply", "--gate", "conda-forge")
    conda_index(channel)
    channel_command("patch", channel, "--undo")
    assert records(channel)[FAULTY]["depends"] == ["base"]


def test_an_index_whose_layout_cannot_be_patched_is_not_said_to_be(channel):
    conda_index(channel, "--repodata-next")
    before = tree(channel)
    assert "v3 layout" in channel_command("patch", channel, "--apply", status=2).stderr
    assert tree(channel) == before


@pytest.mark.parametrize("solver", ["libmamba", "classic", "micromamba", "rattler"])
def test_after_apply_a_solver_passes_over_what_the_cpu_cannot_run(channel, solver):
    channel_command("patch", channel, "--apply")
    choices = chosen(channel, "core2", solver), chosen(channel, "x86_64_v2", solver)
    assert choices == ("1.0", "2.0")


def test_a_package_that_needs_avx_alone_stays_open_to_sandy_bridge(channel):
    add_package(channel, "demo", "3.0", flags=["-mavx"])
    channel_command("patch", channel, "--apply")
    assert (chosen(channel, "nehalem"), chosen(channel, "sandybridge")) == ("2.0", "3.0")
    channel_command("survey", channel, "--platform", "linux-64")


def test_a_package_whose_cpu_check_misleads_sandy_bridge_is_kept_off_it(channel):
    source = (DATA / "guards" / "faults" / "crashes_in_between.c").read_text()
    source += "__attribute__((constructor)) void start(void) { __builtin_cpu_init(); entry(); }"
    pack_conda(channel / "linux-64", {"lib/libdemo.so": compiled(source)}, version="3.0")
    publish(channel)
    channel_command("patch", channel, "--apply")
    assert (chosen(channel, "sandybridge"), chosen(channel, "haswell")) == ("2.0", "3.0")


def test_conda_forges_gate_rounds_up_to_a_level_and_is_not_added(channel, tmp_path):
    add_package(channel, "demo", "3.0", flags=["-mavx"])
    result = channel_json("patch", channel, "-o", tmp_path / "out", "--gate", "conda-forge")
    assert [each["adds"] for each in result["gated"]] == [
        ["_x86_64-microarch-level >=2"],
        ["_x86_64-microarch-level >=3"],
    ]
    assert not list((tmp_path / "out/noarch").glob("*.conda"))


def test_every_form_of_a_served_index_is_patched_and_undo_restores_each_byte(channel):
    conda_index(channel, "--zst", "--bz2", "--current-repodata", "--write-shards")
    before = tree(channel)
    applied = channel_json("patch", channel, "--apply")
    after = tree(channel)
    assert {path.rpartition("/")[2] for path in applied["set_aside"]} == {
        "repodata_shards.msgpack.zst"
    }
    assert all(after[path] == before[path] for path in before if path.name.startswith("demo-"))
    assert GATE_V2 in (channel / "linux-64/current_repodata.json").read_text()
    with serving(channel) as server:
        assert chosen(server.url, "core2") == "1.0"
    assert "/linux-64/repodata.json.zst" in server.requests
    assert channel_json("patch", channel, "--undo")["exact"]
    assert tree(channel) == before


def test_applying_again_changes_nothing_and_one_undo_takes_back_several_patches(channel):
    add_package(channel, "wide", "1.0", 3)
    before = tree(channel)
    channel_command("patch", channel, "--apply", "--name", "demo")
    once = tree(channel)
    assert (
        "Nothing to gate" in channel_command("patch", channel, "--apply", "--name", "demo").stdout
    )
    assert tree(channel) == once
    channel_command("patch", channel, "--apply", "--name", "wide")
    assert set(instructions(channel)["packages.conda"]) == {FAULTY, "wide-1.0-0.conda"}
    assert "Took the gates off 2 packages" in channel_command("patch", channel, "--undo").stdout
    assert tree(channel) == before


def test_the_gates_outlast_indexing_and_undo_then_keeps_what_was_added_since(channel):
    channel_command("patch", channel, "--apply")
    add_package(channel, "later", "1.0")
    conda_index(channel)
    assert records(channel)[FAULTY]["depends"] == ["base", GATE_V2]
    assert not channel_json("patch", channel, "--undo")["exact"]
    assert records(channel)[FAULTY]["depends"] == ["base"]
    assert "later-1.0-0.conda" in records(channel)
    assert GATE_V2 not in json.dumps(instructions(channel))


def test_undo_leaves_the_gate_where_another_platform_has_come_to_need_it(channel):
    channel_command("patch", channel, "--apply")
    add_package(channel, "later", "1.0", 2, subdir="osx-64", depends=[GATE_V2])
    channel_command("patch", channel, "--undo")
    assert records(channel)[FAULTY]["depends"] == ["base"]
    assert all((channel / "noarch" / name).exists() for name in records(channel, "noarch"))
    assert records(channel, "noarch")


def test_a_served_channels_own_patches_are_carried_into_the_new_instructions(channel, tmp_path):
    theirs = {
        "packages": {"demo-2.0-0.tar.bz2": {"depends": ["base <2"]}},
        "packages.conda": {FAULTY: {"license": "MIT"}},
        "remove": ["old-1-0.conda"],
    }
    (channel / "linux-64/patch_instructions.json").write_text(json.dumps(theirs))
    with serving(channel) as server:
        channel_command("patch", server.url, "-o", tmp_path / "out")
    merged = instructions(tmp_path / "out")
    assert merged["packages.conda"] == {FAULTY: {"license": "MIT", "depends": ["base <2", GATE_V2]}}
    assert merged["remove"] == ["old-1-0.conda"]


@pytest.mark.parametrize("text", ["{", '{"packages": null}', '{"patch_instructions_version": 2}'])
def test_patches_of_the_channels_own_that_cannot_be_read_are_not_overwritten(channel, text):
    (channel / "linux-64/patch_instructions.json").write_text(text)
    before = tree(channel)
    assert (
        "is damaged, or of a newer" in channel_command("patch", channel, "--apply", status=2).stderr
    )
    assert tree(channel) == before


def test_a_mirror_keeps_the_records_of_files_that_it_lacks(channel, fresh):
    (channel / "linux-64/demo-1.0-0.conda").unlink()
    before = records(channel)
    result = channel_json("patch", channel, "--apply", *fresh, status=2)
    assert file_names(result["unreadable"]) == ["demo-1.0-0.conda"]
    before[FAULTY]["depends"].append(GATE_V2)
    assert records(channel) == before


def test_a_noarch_package_is_reported_but_not_kept_off_other_architectures(channel, tmp_path):
    add_package(channel, "anywhere", "1.0", 3, subdir="noarch")
    result = channel_json("patch", channel, "-o", tmp_path / "out", status=1)
    assert file_names(result["not_gated"]) == ["anywhere-1.0-0.conda"]
    assert instructions(tmp_path / "out", "noarch")["packages.conda"] == {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["channel"], "there is nowhere to put the patch"),
        (["channel", "--undo"], "has no patch of isaforge's to undo"),
        (["channel", "--undo", "--name", "demo"], "--undo takes back the whole patch"),
        (["http://127.0.0.1/main", "--apply"], "only a folder can be patched in place"),
    ],
)
def test_a_request_that_cannot_be_met_changes_nothing(channel, monkeypatch, arguments, message):
    monkeypatch.chdir(channel.parent)
    before = tree(channel)
    assert message in channel_command("patch", *arguments, status=2).stderr
    assert tree(channel) == before


@pytest.mark.slow
def test_of_conda_forges_numpy_2_3_5_and_2_4_6_only_the_newer_is_gated(tmp_path):
    channel = tmp_path / "channel"
    (conda_forge,) = open_channels(["conda-forge"], override=True)
    published = list(conda_forge.records("linux-64", "numpy"))
    newest = [
        max((r for r in published if r.matches(f"numpy =={version} py311*")), key=lambda r: r.build)
        for version in ("2.3.5", "2.4.6")
    ]
    publish(channel, map(fetch_package, newest))
    gated = channel_json("patch", channel, "--apply")["gated"]
    assert [(each["version"], each["adds"]) for each in gated] == [("2.4.6", [GATE_V2])]
    for solver in ("libmamba", "micromamba"):
        for archspec, version in [("core2", "2.3.5"), ("x86_64_v2", "2.4.6")]:
            solution = would_install(
                solver, ["numpy"], [channel, "conda-forge"], archspec, strict=True
            )
            assert solution["numpy"].version == version
