import json
import shutil
import sys
from dataclasses import replace

import pytest

from isaforge.base.errors import InvalidInputError, IsaforgeError
from isaforge.recipes.generate import plan_generation, write_generation
from isaforge.spec.model import BuildSettings, Cuda
from isaforge.spec.reader import read_spec
from support.demo import DEMO_SPEC
from support.programs import DATA, ROOT, TRUE_V1, emulated, isaforge, isaforge_json, run

SPEC = read_spec(DEMO_SPEC)
HOSTILE = """it's "a" $(touch pwned) `touch pwned` {{ x }} ${{ y }} 100% & # [win]"""


def generate(spec, folder, ci=None, force=False):
    write_generation(plan_generation(spec, folder, ci), force=force)
    return folder


@pytest.mark.parametrize("file", sorted((ROOT / "variants").glob("*.yaml")), ids=lambda p: p.stem)
def test_the_committed_recipes_are_current(file):
    generation = plan_generation(read_spec(file), ROOT / "recipes" / file.stem)
    assert generation.is_current, f"make recipes: {generation.changed + generation.obsolete}"


def test_check_finds_a_stale_folder_and_writes_nothing(tmp_path):
    command = ["generate", DEMO_SPEC, "-o", tmp_path / "out"]
    assert "stale:" in isaforge(*command, "--check", status=1).stdout
    assert not (tmp_path / "out").exists()
    written = isaforge_json("generate", *command, env={"PYTHONHASHSEED": 1})
    assert written["changed"] == written["files"]
    isaforge(*command, "--check", env={"PYTHONHASHSEED": 2})
    (tmp_path / "out/rattler-build/build.sh").unlink()
    stale = isaforge_json("generate", *command, "--check", status=1)
    assert stale["changed"] == ["rattler-build/build.sh"]


def test_generate_runs_on_a_true_v1_cpu(tmp_path):
    emulated(TRUE_V1, sys.executable, "-m", "isaforge", "generate", DEMO_SPEC, "-o", tmp_path)
    assert plan_generation(SPEC, tmp_path).is_current


@pytest.mark.parametrize("generated_before", [False, True])
def test_a_file_that_someone_else_wrote_is_replaced_only_by_force(tmp_path, generated_before):
    if generated_before:
        generate(SPEC, tmp_path)
    theirs = tmp_path / "conda-build" / "meta.yaml"
    theirs.parent.mkdir(exist_ok=True)
    theirs.write_text("mine")
    changed = replace(SPEC, version="2.0")
    with pytest.raises(InvalidInputError, match=r"meta\.yaml: isaforge did not write"):
        generate(changed, tmp_path)
    assert theirs.read_text() == "mine"
    assert not any('"2.0"' in path.read_text() for path in tmp_path.glob("*/*"))
    assert plan_generation(changed, generate(changed, tmp_path, force=True)).is_current


def test_files_of_an_earlier_spec_go_and_the_users_stay(tmp_path):
    (generate(SPEC, tmp_path) / "wheels" / "notes.txt").write_text("mine")
    generate(replace(SPEC, build=BuildSettings("make")), tmp_path)
    assert [path.name for path in (tmp_path / "wheels").iterdir()] == ["notes.txt"]


def test_a_manifest_of_format_1_opens_and_a_newer_one_is_refused(tmp_path):
    manifest = tmp_path / ".isaforge-generated.json"
    shutil.copy(DATA / "specs" / "manifest-1.json", manifest)
    (tmp_path / "empty.txt").touch()
    generation = plan_generation(SPEC, tmp_path)
    assert (generation.obsolete, generation.foreign) == (("empty.txt",), ())
    manifest.write_text('{"schema": 2}')
    with pytest.raises(IsaforgeError, match="newer isaforge"):
        plan_generation(SPEC, tmp_path)


def test_the_wheel_plan_has_each_levels_tags_and_label(tmp_path):
    generate(replace(SPEC, levels=(1, 4), pythons=("3.10", "3.13"), glibc="2.17"), tmp_path)
    plan = json.loads((tmp_path / "wheels/plan.json").read_text())
    tags = ["cp310-cp310-manylinux_2_17_x86_64", "cp313-cp313-manylinux_2_17_x86_64"]
    found = [(each["level"], each["label"], each["tags"]) for each in plan["levels"]]
    assert found == [(1, None, tags), (4, "x86_64_v4", tags)]
    assert plan["levels"][0]["environment"]["CC"] == "cc -march=x86-64"


def test_the_wheel_plan_has_one_abi3_tag_and_one_for_each_free_threaded_python(tmp_path):
    build = replace(SPEC.build, abi3=True)
    generate(replace(SPEC, build=build, pythons=("3.11", "3.12", "3.14t")), tmp_path)
    tags = json.loads((tmp_path / "wheels/plan.json").read_text())["levels"][0]["tags"]
    assert tags == ["cp311-abi3-linux_x86_64", "cp314-cp314t-linux_x86_64"]


def test_a_selectors_spec_says_why_it_has_no_build_recipe(tmp_path):
    command = ["generate", ROOT / "variants/tensorflow.yaml", "-o", tmp_path / "out"]
    assert "no source" in isaforge(*command, "--feedstock", status=2).stderr
    assert not (tmp_path / "out").exists()
    assert "isaforge feedstock" in isaforge_json("generate", *command)["warnings"][0]


@pytest.mark.parametrize("options", [[], ["--feedstock"]])
def test_a_patch_that_does_not_apply_is_refused_with_nothing_written(options, tmp_path):
    (tmp_path / "old.patch").write_text("--- a/LICENSE\n+++ b/LICENSE\n@@ -1 +1 @@\n-no\n+yes\n")
    source = f"path: {SPEC.source}\n  patches: [old.patch]"
    spec = tmp_path / "spec.yaml"
    spec.write_text(DEMO_SPEC.read_text().replace("path: ../examples/mandelbrot", source))
    told = isaforge("generate", spec, "-o", tmp_path / "out", *options, status=2).stderr
    assert "does not apply" in " ".join(told.split()) and not (tmp_path / "out").exists()


def test_a_patch_is_copied_byte_for_byte(tmp_path):
    (patch := tmp_path / "latin.patch").write_bytes(
        b"--- /dev/null\n+++ b/x\n@@ -0,0 +1 @@\n+caf\xe9\r\n"
    )
    spec = replace(SPEC, patches=(patch,))
    assert plan_generation(spec, generate(spec, tmp_path / "out")).is_current
    assert (tmp_path / "out/conda-build/patches/latin.patch").read_bytes() == patch.read_bytes()


def test_the_level_script_sets_what_the_plan_says_and_text_stays_text(tmp_path):
    environment = {"NOTE": HOSTILE, "CFLAGS": "-march=nocona"}
    build = BuildSettings("python", ("c", "cxx", "fortran", "rust", "go"), environment=environment)
    folder = generate(replace(SPEC, build=build, cuda=Cuda("12.9", ("7.5", "8.6"))), tmp_path)
    planned = json.loads((folder / "wheels/plan.json").read_text())["levels"][2]["environment"]
    shell = ["env", "-i", "microarch_level=3", "bash", "-euc", "source wheels/level.sh; env -0"]
    found = dict(each.split("=", 1) for each in run(*shell, cwd=folder).stdout.split("\0")[:-1])
    helpers = ("microarch_level", "gcc_flag", "PWD", "SHLVL", "_")
    assert {name: text.strip() for name, text in found.items() if name not in helpers} == planned
    assert (planned["NOTE"], planned["CFLAGS"]) == (HOSTILE, "-march=nocona -march=x86-64-v3")
    assert (planned["GOAMD64"], planned["CUDAARCHS"]) == ("v3", "75;86")
    assert (found["CC_FOR_BUILD"], found["CFLAGS_FOR_BUILD"]) == ("cc", "-march=nocona")
    assert "CXXFLAGS" not in found and not (folder / "pwned").exists()


def test_windows_gets_msvcs_flags_and_text_is_escaped(tmp_path):
    build = BuildSettings("cmake", environment={"NOTE": '100% "a" & b'}, args=("-DA=b c",))
    generate(replace(SPEC, build=build, levels=(1, 2, 3, 4)), tmp_path)
    script = (tmp_path / "conda-build/bld.bat").read_bytes().decode()
    for level, flag in [(2, "SSE4.2"), (3, "AVX2"), (4, "AVX512")]:
        assert f'if "%microarch_level%"=="{level}" set "msvc_flag=/arch:{flag}"\r\n' in script
    assert '=="1"' not in script
    assert 'set NOTE=100%% ^"a^" ^& b\r\n' in script and ' ^"-DA=b c^" ' in script


@pytest.mark.parametrize(
    ("platform", "copt"), [("linux-64", " --copt=-march=x86-64-v3"), ("linux-aarch64", "")]
)
def test_bazel_gets_the_level_for_what_it_ships_alone(tmp_path, platform, copt):
    generate(replace(SPEC, build=BuildSettings("bazel", args=("//:tool",))), tmp_path)
    recorded = 'bazel() { echo "$* [${CC-}]" >> calls; }; source rattler-build/build.sh'
    variables = ["microarch_level=3", f"target_platform={platform}"]
    run("env", "-i", *variables, "bash", "-c", recorded, cwd=tmp_path)
    first = (tmp_path / "calls").read_text().splitlines()[0]
    assert first == f"build --compilation_mode=opt{copt} //:tool []"
