"""The flags that conda-forge's activation misses, and the flags that would defeat a level."""

import pytest

from support.feedstocks import copy_shape, level, meta_yaml, recipe_yaml, rendered, write_feedstock
from support.programs import need, run

RPATH = "-C link-arg=-Wl,-rpath,/prefix/lib"


@pytest.mark.parametrize(
    ("language", "script", "activated", "at_v3"),
    [
        ("go", "echo $GOAMD64", "", "v3"),
        ("fortran", "echo $FFLAGS", "-O2 -march=nocona", "-O2 -march=nocona -march=x86-64-v3"),
        ("fortran", ": ./configure; echo ${FCFLAGS:-}", "", "-g -O2 -march=x86-64-v3"),
        ("rust", "echo $CARGO_BUILD_RUSTFLAGS", RPATH, f"{RPATH} -Ctarget-cpu=x86-64-v3"),
        ("rust", 'RUSTFLAGS="$RUSTFLAGS"; echo $RUSTFLAGS', "", f"{RPATH} -Ctarget-cpu=x86-64-v3"),
    ],
)
def test_a_script_sees_the_flag_above_v1_only(language, script, activated, at_v3, tmp_path):
    files = {
        "meta.yaml": meta_yaml(language=language),
        "build.sh": f"#!/bin/sh\nset -e\n{script}\n",
    }
    level(write_feedstock(tmp_path, files))

    def output(**variant):
        env = {"FFLAGS": "-O2 -march=nocona", "CARGO_BUILD_RUSTFLAGS": RPATH, "RUSTFLAGS": ""}
        env |= {"GOAMD64": "", "FCFLAGS": "", **variant}
        return run(need("sh"), tmp_path / "recipe/build.sh", env=env).stdout.strip()

    assert output(microarch_level=3) == at_v3
    assert output(microarch_level=1) == output() == activated


def test_a_script_stays_executable_and_a_link_stays_a_link(tmp_path):
    write_feedstock(tmp_path, {"meta.yaml": meta_yaml(language="go"), "common.sh": "go build\n"})
    script, link = tmp_path / "recipe/common.sh", tmp_path / "recipe/build.sh"
    script.chmod(0o755)
    link.symlink_to("common.sh")
    level(tmp_path)
    assert (link.is_symlink(), script.stat().st_mode & 0o777) == (True, 0o755)
    assert "GOAMD64" in script.read_text()
    level(tmp_path, remove=True)
    assert (link.is_symlink(), script.read_text()) == (True, "go build\n")


def test_msvc_gets_its_switch_for_each_level(tmp_path):
    recipe = meta_yaml("number: 0\nscript: |\n  nmake\n  nmake install")
    level(write_feedstock(tmp_path, {"meta.yaml": recipe}), add=(1, 2, 3, 4))
    (builds,) = rendered(tmp_path, "win-64")
    assert {build.level: build.script for build in builds} == {
        1: ("nmake", "nmake install"),
        2: ('set "CL=%CL% /arch:SSE4.2"', "nmake", "nmake install"),
        3: ('set "CL=%CL% /arch:AVX2"', "nmake", "nmake install"),
        4: ('set "CL=%CL% /arch:AVX512"', "nmake", "nmake install"),
    }
    assert not any("microarch" in " ".join(build.requirements["build"]) for build in builds)


def test_an_inline_script_for_unix_does_not_hide_the_batch_file(tmp_path):
    files = {"meta.yaml": meta_yaml("script:\n  - make  # [unix]"), "bld.bat": "@echo on\nnmake\n"}
    level(write_feedstock(tmp_path, files))
    assert "/arch" not in (tmp_path / "recipe/meta.yaml").read_text()
    lines = (tmp_path / "recipe/bld.bat").read_text().split("\n")
    assert (lines[0], lines[-2]) == ("@echo on", "nmake")
    assert 'if "%microarch_level%"=="3" set "CL=%CL% /arch:AVX2"' in lines


@pytest.mark.parametrize(
    "script",
    [
        "script: compile",
        "script: ${{ RECIPE_DIR }}/compile.sh",
        "script:\n  file: ${{ 'compile.sh' if unix else 'compile.bat' }}",
        "script:\n  - if: unix\n    then: compile.sh\n    else: compile.bat",
    ],
)
def test_a_script_that_is_one_word_is_a_file(script, tmp_path):
    files = {"recipe.yaml": recipe_yaml(script, language="go"), "compile.sh": "go build\n"}
    level(write_feedstock(tmp_path, {**files, "compile.bat": "go build\n"}))
    assert "GOAMD64" not in (tmp_path / "recipe/recipe.yaml").read_text()
    assert "GOAMD64" in (tmp_path / "recipe/compile.sh").read_text()


@pytest.mark.parametrize(
    "build", ["number: 0", "script:\n  interpreter: python\n  content: make()"]
)
def test_windows_gets_no_levels_where_no_flag_can_reach_its_compiler(build, tmp_path):
    result = level(write_feedstock(tmp_path, {"recipe.yaml": recipe_yaml(build)}), verify=True)
    assert list(result.edit.levels) == ["linux-64", "osx-64"]


def test_flags_that_defeat_a_level_are_reported_where_they_now_stand(tmp_path):
    files = {
        "meta.yaml": meta_yaml("script_env:\n  - EXTRA=-mavx2", language="fortran"),
        "build.sh": 'export CFLAGS="$CFLAGS -O3"\nexport FFLAGS=-O3\nmake ARCH=-march=native\n',
        "bld.bat": "nmake\n",
        "cmake/flags.cmake": "# -march=native is off\nadd_compile_options(-march=haswell)\n",
    }
    findings = level(write_feedstock(tmp_path, files)).findings
    assert {finding.kind for finding in findings} == {"defeating-flag"}
    lines = [
        (tmp_path / problem.file).read_text().split("\n")[problem.line - 1].strip()
        for problem in (finding.problem for finding in findings)
    ]
    assert sorted(lines) == [
        "- EXTRA=-mavx2",
        "add_compile_options(-march=haswell)",
        "export FFLAGS=-O3",
        "make ARCH=-march=native",
    ]


def test_our_own_flags_are_not_reported(tmp_path):
    for shape in ("mpi-fortran", "v1-gpu", "inline-go"):
        assert level(copy_shape(shape, tmp_path)).findings == ()
