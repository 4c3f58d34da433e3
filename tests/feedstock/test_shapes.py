"""Recipes of each hard shape, held against conda-build and rattler-build."""

import re
import sys

import pytest

from support.feedstocks import (
    SHAPES,
    copy_shape,
    level,
    recipe_yaml,
    rendered,
    snapshot,
    write_feedstock,
)
from support.programs import isaforge, need, run

FRESH = [shape for shape in SHAPES if "levelled" not in shape]

# Every file that linux-64 gets, with the hashes left out.
BUILDS = {
    "inline-go": {"hopper": "2 102 202"},
    "mpi-fortran": {
        "gridsolve": "mpi_mpich_7 mpi_mpich_207 mpi_mpich_407 serial_107 serial_307 serial_507"
    },
    "split": {
        "libtrees": "3 103 203",
        "trees-tools": "tools tools_x86_64_v2 tools_x86_64_v3",
        "trees": "3 103 203",
        "trees-mutex": "3",
        "trees-docs": "3",
        "trees-scripts": "3",
    },
    "levelled-table": {"showers": "104 204 304"},
    "levelled-formula": {
        "neighbours": "cpu_1 cpu_301 cpu_601 gpu_201 gpu_501 gpu_801",
        "neighbours-avx2": "cpu_601 gpu_801",
    },
    "v1-gpu": {"tinyllm": "cpu_1 cpu_301 cpu_601 gpu_1 gpu_301 gpu_601"},
    "v1-levelled": {"ragged": "0 100 200"},
    "v1-split": {
        "libsqueeze": "6 106 206",
        "squeeze-cli": "6 106 206",
        "squeeze": "6 106 206",
        "squeeze-headers": "6",
        "squeeze-scripts": "6",
    },
    "v1-staged": {"codec": "2 102 202"},
}
UNGATED = {"trees", "trees-mutex", "trees-docs", "trees-scripts", "neighbours-avx2"}
UNGATED |= {"squeeze", "squeeze-headers", "squeeze-scripts"}


def files(builds):
    strings = {(build.name, build.string) for build in builds}
    unhashed = [(name, re.sub(r"h[0-9a-f]{7}_", "", string)) for name, string in strings]
    return sorted(unhashed)


def asks_for_a_level(build):
    specs = [*build.requirements.get("run", ()), *build.requirements.get("build", ())]
    return any("microarch-level" in spec for spec in specs)


@pytest.mark.parametrize("shape", SHAPES)
def test_x86_gets_each_level_and_arm_stays_as_it_was(shape, tmp_path):
    folder = copy_shape(shape, tmp_path)
    (arm_before,) = rendered(folder, "linux-aarch64")
    level(folder, verify=True)
    x86, arm = rendered(folder, "linux-64", "linux-aarch64")

    wanted = [(name, each) for name, strings in BUILDS[shape].items() for each in strings.split()]
    assert files(x86) == sorted(wanted)
    for build in x86:
        assert asks_for_a_level(build) == (build.level > 1 and build.name not in UNGATED), build
    assert {(b.name, b.string, b.number) for b in arm} == {
        (b.name, b.string, b.number) for b in arm_before
    }
    assert not any(map(asks_for_a_level, arm))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_second_run_changes_nothing(shape, tmp_path):
    folder = copy_shape(shape, tmp_path)
    level(folder)
    once = snapshot(folder)
    again = level(folder)
    assert snapshot(folder) == once
    assert not again.written
    assert not any(finding.mended for finding in again.findings)


@pytest.mark.parametrize("shape", FRESH)
def test_levels_added_one_by_one_give_the_same_files(shape, tmp_path):
    at_once, by_steps = copy_shape(shape, tmp_path / "a"), copy_shape(shape, tmp_path / "b")
    level(at_once, add=(1, 2, 3, 4))
    for one in (3, 4, 2):
        level(by_steps, add=(one,))
    assert snapshot(by_steps) == snapshot(at_once)


@pytest.mark.parametrize("shape", FRESH)
def test_remove_leaves_the_original_with_a_higher_build_number(shape, tmp_path):
    folder = copy_shape(shape, tmp_path)
    original = snapshot(folder)
    level(folder)
    raised_by = level(folder, remove=True).edit.raised_by

    def lowered(match):
        return b"%d" % (int(match[0]) - raised_by) if int(match[0]) > 200 else match[0]

    removed = {name: re.sub(rb"\b\d+\b", lowered, data) for name, data in snapshot(folder).items()}
    assert raised_by > 200
    # A number that was text stays cast, and without the quotes that hide it from the bot.
    original = {name: data.replace(b'number: "2"', b"number: 2") for name, data in original.items()}
    assert {name: data.replace(b" | int", b"") for name, data in removed.items()} == original


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.removesuffix(b"\n"),
        lambda data: data + b"# caf\xe9\n",
    ],
    ids=["crlf", "bom", "unterminated", "latin-1"],
)
def test_a_file_keeps_its_line_ends_and_encoding(shape, resave, tmp_path):
    plain, resaved = copy_shape(shape, tmp_path / "a"), copy_shape(shape, tmp_path / "b")
    names = [
        name for name in snapshot(plain) if name.endswith(("meta.yaml", "recipe.yaml", ".bat"))
    ]
    for name in names:
        (resaved / name).write_bytes(resave((resaved / name).read_bytes()))
    level(plain)
    level(resaved)
    for name in names:
        assert (resaved / name).read_bytes() == resave((plain / name).read_bytes())


def test_the_patch_does_what_the_edit_does(tmp_path):
    for side in ("edited", "patched"):
        for shape in SHAPES:
            copy_shape(shape, tmp_path / side)
        script = tmp_path / side / "mpi-fortran/recipe/bld.bat"
        script.write_bytes(b"@echo on\r\nnmake install")
    as_bytes = {"cwd": tmp_path / "patched", "text": False, "errors": None}
    command = [sys.executable, "-m", "isaforge", "feedstock", "--diff", "--no-verify", *SHAPES]
    run(need("git"), "apply", input=run(*command, **as_bytes).stdout, **as_bytes)
    isaforge("feedstock", "--no-verify", *SHAPES, cwd=tmp_path / "edited")
    assert snapshot(tmp_path / "patched") == snapshot(tmp_path / "edited")


def test_an_empty_list_in_brackets_takes_the_gate(tmp_path):
    write_feedstock(tmp_path, {"recipe.yaml": recipe_yaml(rest="  run: []\n")})
    level(tmp_path, verify=True)
    (builds,) = rendered(tmp_path, "linux-64")
    assert builds[-1].requirements["run"] == ("_x86_64-microarch-level >=3",)


def test_nothing_is_added_after_the_mark_that_ends_a_document(tmp_path):
    files = {"recipe.yaml": recipe_yaml(), "variants.yaml": "zlib:\n  - '1'\n"}
    write_feedstock(tmp_path, {name: f"---\n{text}...\n" for name, text in files.items()})
    level(tmp_path, verify=True)
    assert all(data.endswith(b"\n...\n") for data in snapshot(tmp_path).values())


def test_levels_that_any_cpu_could_install_get_the_gate(tmp_path):
    script = (
        "number: ${{ microarch_level | int }}\nscript: cc -march=x86-64-v${{ microarch_level }}"
    )
    levels = "microarch_level:\n  - 1\n  - if: linux and x86_64\n    then: 3\n"
    files = {"recipe.yaml": recipe_yaml(script), "variants.yaml": levels}
    result = level(write_feedstock(tmp_path, files), verify=True)
    assert {each.kind: each.mended for each in result.findings} == {"ungated": True, "bot": True}
    (builds,) = rendered(tmp_path, "linux-64")
    assert [build.requirements.get("run") for build in builds] == [
        None,
        ("_x86_64-microarch-level >=2",),
        ("_x86_64-microarch-level >=3",),
    ]


def test_a_script_in_another_encoding_stops_nothing_that_need_not_edit_it(tmp_path):
    folder = copy_shape("v1-gpu", tmp_path)
    (folder / "recipe/post-link.bat").write_text("echo done", encoding="utf-16")
    assert level(folder).written
