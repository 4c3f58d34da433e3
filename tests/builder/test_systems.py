"""Each build system really builds, from an unedited spec, and the level arrives."""

import sys
import zipfile
from dataclasses import replace

import pytest

from isaforge.artifacts.conda import CondaPackage
from isaforge.builder.pipeline import BuildOptions, build
from isaforge.spec.init import init
from isaforge.spec.model import RUNNING_PYTHON, SpecTests
from isaforge.spec.reader import read_spec
from support.demo import DEMO_SPEC
from support.programs import ROOT, need, run
from support.projects import BAZEL, PROJECTS, write_project

PROGRAM_TELLS_V3 = SpecTests(commands=("probe | grep -x x86-64-v3",))
MODULE_TELLS_V3 = SpecTests(commands=('python -c "import probe; assert probe.level == 3"',))
OTHER_PYTHON = "3.12" if RUNNING_PYTHON != "3.12" else "3.11"


def built(spec, folder, **options):
    need("qemu-x86_64")
    builds = build(spec, folder, BuildOptions(**options)).builds
    assert all(each.test_run.tested for each in builds), builds
    return builds


@pytest.mark.parametrize("kind", PROJECTS)
def test_an_ordinary_project_gets_its_level(tmp_path, kind):
    project = write_project(tmp_path / "it's a $(probe) {{ x }}", PROJECTS[kind])
    (project / "VERSION").write_text("1.10")
    init(str(project), project / "spec.yaml")
    spec = read_spec(project / "spec.yaml")
    checks = MODULE_TELLS_V3 if spec.test.imports else PROGRAM_TELLS_V3
    builds = built(replace(spec, test=checks), project / "out", levels=(3,))
    assert [each.job.kind for each in builds] == ["conda", "wheel"][: 1 + spec.makes_wheels]


@pytest.mark.slow
def test_bazel_gives_the_level_to_the_program_and_not_to_its_tools(tmp_path):
    init(str(write_project(tmp_path / "probe", BAZEL)), tmp_path / "spec.yaml")
    spec = replace(read_spec(tmp_path / "spec.yaml"), test=PROGRAM_TELLS_V3)
    assert (spec.build.system, spec.requirements.build) == ("bazel", ("bazel 6.*",))
    built(spec, tmp_path / "out", levels=(3,))


@pytest.mark.slow
def test_one_abi3_build_serves_two_pythons_and_a_free_threaded_one_gets_its_own(tmp_path):
    setup = """
        import sysconfig
        from setuptools import Extension, setup
        stable = not sysconfig.get_config_var("Py_GIL_DISABLED")
        setup(
            name="probe",
            version="1.10",
            ext_modules=[Extension("probe", ["probe.c"], py_limited_api=stable)],
            options={"bdist_wheel": {"py_limited_api": "cp311"}} if stable else {},
        )
    """
    text = """
        name: probe
        version: 1.10
        source: .
        levels: v3
        python: [3.11, 3.12, 3.14t]
        build: {system: python, languages: c, abi3: true, run_exports: x.x}
        requirements:
          host: setuptools
          run: six; python_version >= "3.14"
    """
    files = PROJECTS["setuptools"] | {"setup.py": setup, "spec.yaml": text}
    spec = replace(read_spec(write_project(tmp_path, files) / "spec.yaml"), test=MODULE_TELLS_V3)
    stable, stable_wheel, free, free_wheel = (each.path for each in built(spec, tmp_path / "out"))
    assert "-cp311-abi3-" in stable_wheel.name and "-cp314-cp314t-" in free_wheel.name
    assert free.name == "probe-1.10-py314t_x86_64_v3_200.conda"
    needs = ["six" in CondaPackage(each).index()["depends"] for each in (stable, free)]
    assert needs == [False, True]
    assert len([*tmp_path.glob("out/logs/*.test.log")]) == 6


def example_telling(language, level):
    spec = read_spec(ROOT / "variants" / f"popcount-{language}.yaml")
    told = f"printf isaforge | popcount | grep -x 'x86-64-v{level}: 35 bits'"
    return replace(spec, test=SpecTests(commands=(told,)), levels=(level,))


@pytest.mark.parametrize(("language", "level"), [("c", 1), ("rust", 1), ("rust", 3), ("go", 3)])
def test_an_example_tells_the_level_that_it_was_built_for(tmp_path, language, level):
    built(example_telling(language, level), tmp_path)


def test_conda_build_makes_the_same_gated_package(tmp_path):
    need("conda-build")
    (package,) = built(example_telling("c", 2), tmp_path, builder="conda-build")
    assert package.path.name == "popcount-c-1.0.0-x86_64_v2_100.conda"
    assert "popcnt" in package.requires


@pytest.mark.slow
def test_conda_build_builds_the_python_example(tmp_path):
    need("conda-build")
    spec = read_spec(DEMO_SPEC)
    (package,) = built(spec, tmp_path, only="conda", levels=(3,), builder="conda-build")
    assert "avx2" in package.requires


def test_a_glibc_floor_holds_for_cxx_and_for_another_python(tmp_path):
    module = """
        #include <Python.h>
        #include <filesystem>
        static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "probe", nullptr, -1};
        PyMODINIT_FUNC PyInit_probe() {
            return std::filesystem::current_path().empty() ? nullptr : PyModule_Create(&definition);
        }
    """
    files = {
        "probe.cpp": module,
        "setup.py": PROJECTS["setuptools"]["setup.py"].replace("probe.c", "probe.cpp"),
        "spec.yaml": f"""
            name: probe
            version: 1.10
            source: .
            python: {OTHER_PYTHON}
            glibc: 2.17
            build: {{system: python}}
            test: {{imports: probe}}
        """,
    }
    spec = read_spec(write_project(tmp_path, files) / "spec.yaml")
    (wheel,) = built(spec, tmp_path, only="wheel", levels=(1,))
    assert "manylinux_2_17_x86_64" in wheel.platform
    assert f"-cp{OTHER_PYTHON.replace('.', '')}-" in wheel.path.name
    assert "manylinux_2_17" in run(sys.executable, "-m", "auditwheel", "show", wheel.path).stdout
    assert not [name for name in zipfile.ZipFile(wheel.path).namelist() if "libstdc++" in name]
