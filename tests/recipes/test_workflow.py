"""The GitHub workflow, and what cibuildwheel's own option parser makes of its wheel job."""

import json
import re
import shutil
import sys
from dataclasses import replace

import pytest
from ruamel.yaml import YAML

from isaforge.isa.features import LEVELS
from isaforge.levels.flags import gcc_10_flags, gcc_flag
from isaforge.recipes.generate import WORKFLOW, plan_generation, write_generation
from isaforge.spec.model import BuildSettings, RemoteSource
from isaforge.spec.reader import read_spec
from support.demo import DEMO_SPEC
from support.programs import ROOT, need, run
from support.solvers import micromamba_create

SPEC = read_spec(DEMO_SPEC)
HOSTILE = """it's "a" $(touch pwned) `touch pwned` {{ x }} ${{ y }} 100% & # [win]"""
SETTINGS = """
[tool.cibuildwheel]
config-settings = { theirs = "1" }
test-command = "pytest"
audit-command = ["abi3audit --strict --report {abi3_wheel}", "isaforge audit {wheel}"]

[tool.cibuildwheel.macos]
environment = { CXXFLAGS = "-arch" }

[tool.cibuildwheel.linux]
environment = { CFLAGS = "-O3 -march=nocona", CC = "gcc", WITH_LZO = "yes" }
repair-wheel-command = ["strip-it {wheel}", "auditwheel repair --exclude x -w {dest_dir} {wheel}"]

[[tool.cibuildwheel.overrides]]
select = "cp3{10,11}-*"
inherit.environment = "append"
environment = "RUSTFLAGS='-C lto'"

[[tool.cibuildwheel.overrides]]
select = "*-musllinux*"
environment = { CXXFLAGS = "-static" }
"""
# Takes the place of `pipx run cibuildwheel`, and stops once that has read its options.
PARSER = """
import json, os, sys
from dataclasses import replace
from pathlib import Path
from cibuildwheel.options import CommandLineArguments, Options

project, _, identifier = sys.argv[3:6]
arguments = replace(CommandLineArguments.defaults(), package_dir=Path(project), only=identifier)
options = Options("linux", arguments, os.environ).build_options(identifier)
print(json.dumps({
    "environment": options.environment.as_dictionary({}),
    "repair": options.repair_command,
    "audit": options.audit_command,
    "settings": str(options.config_settings),
    "image": options.manylinux_images["x86_64"],
    "tests": options.globals.test_selector(identifier) and options.test_command,
    "readme": Path(project, "README.md").read_text(),
}))
"""


def generate(spec, folder, ci=None):
    write_generation(plan_generation(spec, folder, ci))
    return folder


@pytest.fixture
def project(tmp_path):
    pytest.importorskip("cibuildwheel")
    (tmp_path / "repository/.git").mkdir(parents=True)
    source = shutil.copytree(SPEC.source, tmp_path / "repository/project")
    with (source / "pyproject.toml").open("a") as file:
        file.write(SETTINGS)
    return replace(SPEC, file=source.with_name("spec.yaml"), source=source, levels=LEVELS)


def options_under(step, root, level):
    """Run a workflow's step, as GitHub would for one level."""
    (tools := root.with_name(f"tools-{level}")).mkdir()
    (tools / "pipx").write_text(f"#!{sys.executable}{PARSER}")
    (tools / "pipx").chmod(0o755)
    (tools / "python3").symlink_to(sys.executable)
    matrix = {"matrix.level": str(level), "matrix.python": "3.11", "'${{'": "${{"}

    def expanded(text):
        return re.sub(r"\$\{\{ (.*?) \}\}", lambda match: matrix[match[1]], text)

    env = {name: expanded(value) for name, value in step["env"].items()}
    script = f'PATH="{tools}:$PATH"\n{expanded(step["run"])}'
    output = run("bash", "-ec", script, cwd=root, env=env | {"RUNNER_TEMP": tools}).stdout
    return json.loads(output.splitlines()[-1])


def options_at(level, spec):
    root = spec.file.parent
    workflow = YAML().load(generate(spec, root / "made", ci="github") / WORKFLOW)
    step = workflow["jobs"]["wheel"]["steps"][1]
    return options_under({**step, "env": {**workflow["env"], **step["env"]}}, root, level)


def test_a_projects_settings_and_the_level_hold_together(project):
    environment = {"NOTE": HOSTILE, "CFLAGS": "-g"}
    build = BuildSettings(
        "python", ("c", "cxx", "rust"), args=("-Cours=2",), environment=environment
    )
    options = options_at(3, replace(project, build=build))
    found = options["environment"]
    assert found["CFLAGS"] == "-O3 -march=nocona -g -march=x86-64-v3"
    assert (found["CC"], found["CC_FOR_BUILD"]) == ("gcc -march=x86-64-v3", "gcc")
    assert found["RUSTFLAGS"] == "-C lto -Ctarget-cpu=x86-64-v3"
    assert (found["WITH_LZO"], found["NOTE"]) == ("yes", HOSTILE)
    # Were it set, setuptools would use it in place of Python's own flags.
    assert "CXXFLAGS" not in found
    plan = json.loads((project.file.parent / "made/wheels/plan.json").read_text())
    assert set(plan["levels"][2]["environment"]) <= set(found)
    assert options["repair"] == (
        "strip-it {wheel} && "
        "auditwheel repair --disable-isa-ext-check --exclude x -w {dest_dir} {wheel}"
    )
    assert options["audit"] == [
        "abi3audit --strict --report {abi3_wheel}",
        "isaforge audit {wheel} --cpu v3",
    ]
    assert "theirs" in options["settings"] and "ours" in options["settings"]
    assert options["tests"] == "pytest"


def test_v4_is_built_but_not_tested_by_the_projects_command(project):
    assert not options_at(4, project)["tests"]


@pytest.mark.parametrize("chosen_by", ["spec", "project"])
def test_the_image_with_gcc_10_gets_flags_that_it_knows(project, chosen_by):
    file, table = project.source / "pyproject.toml", "[tool.cibuildwheel]\n"
    if chosen_by == "project":
        image = 'manylinux-x86_64-image = "manylinux2014"\n'
        file.write_text(file.read_text().replace(table, table + image))
    options = options_at(3, replace(project, glibc="2.17" if chosen_by == "spec" else None))
    assert "manylinux2014" in options["image"]
    assert options["environment"]["CC"] == f"gcc {gcc_10_flags(3)}"


def test_an_archive_is_unpacked_and_patched_and_keeps_its_settings(project):
    root = project.file.parent
    (project.source / "README.md").write_text("old\n")
    archive = shutil.make_archive(root / "project", "xztar", root, "project")
    patch = root / "a fix.patch"
    patch.write_text("--- a/README.md\n+++ b/README.md\n@@ -1 +1 @@\n-old\n+new\n")
    options = options_at(2, replace(project, source=root / archive, patches=(patch,)))
    assert (options["readme"], options["environment"]["WITH_LZO"]) == ("new\n", "yes")
    run(need("actionlint"), root / "made" / WORKFLOW)


def test_the_manuals_step_adds_a_level_to_a_workflow(project):
    page = (ROOT / "docs/wheels.md").read_text()
    (block,) = [text for text in re.findall(r"(?s)```yaml\n(.*?)```", page) if "CIBW" in text]
    (step,) = [step for step in YAML().load(block)["steps"] if "env" in step]
    step["run"] = "pipx run cibuildwheel project --only cp311-manylinux_x86_64"
    found = options_under(step, project.file.parent, gcc_flag(3).removeprefix("-march="))[
        "environment"
    ]
    assert (found["WITH_LZO"], found["CPPFLAGS"].strip()) == ("yes", gcc_flag(3))


def macros(compiler, flags):
    return set(run(compiler, *flags.split(), "-dM", "-E", "-xc", "-", input="").stdout.splitlines())


@pytest.mark.parametrize("level", LEVELS)
def test_the_flags_for_gcc_10_mean_the_level(level):
    assert macros(need("gcc"), gcc_10_flags(level)) == macros(need("gcc"), gcc_flag(level))


@pytest.mark.slow
def test_gcc_10_compiles_each_level(tmp_path):
    micromamba_create(tmp_path / "gcc", ["gcc_impl_linux-64 10.*"], ["conda-forge"])
    gcc = tmp_path / "gcc/bin/x86_64-conda-linux-gnu-gcc"
    compile_it = ["-O3", "-S", "-o", "-", ROOT / "examples/feedstock/recipe/src/saxpy.c"]
    run(gcc, gcc_flag(3), *compile_it, status=1)
    for level in LEVELS:
        code = run(gcc, *gcc_10_flags(level).split(), *compile_it).stdout
        assert ("%ymm" in code or "%zmm" in code) == (level >= 3)


@pytest.mark.parametrize(
    "changes",
    [
        {"pythons": ("3.10", "3.14t"), "glibc": "2.17"},
        {"build": BuildSettings("cargo"), "pythons": ()},
        {
            "source": RemoteSource("https://example.org/a.tar.gz", "0" * 64),
            "build": BuildSettings("python", args=(f"-Cnote={HOSTILE}",)),
            "channels": (HOSTILE,),
        },
    ],
)
def test_actionlint_accepts_the_workflow(tmp_path, changes):
    folder = generate(replace(SPEC, **changes), tmp_path / HOSTILE, ci="github")
    run(need("actionlint"), "-", input=(folder / WORKFLOW).read_text())


def test_the_workflow_names_paths_from_the_top_of_the_repository(tmp_path):
    (tmp_path / ".git").mkdir()
    spec = replace(SPEC, file=tmp_path / "ci/spec.yaml", source=tmp_path)
    workflow = (generate(spec, tmp_path / "ci/made", ci="github") / WORKFLOW).read_text()
    assert "SPEC: ci/spec.yaml\n  GENERATED: ci/made\n" in workflow
    assert 'PROJECT: "."' in workflow and "level: [1, 2, 3]" in workflow
    assert plan_generation(replace(spec, levels=(1,)), tmp_path / "ci/made").changed[0] == WORKFLOW
