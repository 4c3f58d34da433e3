"""A build must be whole, and of the spec's version and ABI; abi3 wheels merge."""

import zipfile

import pytest

from isaforge.audit.checks.level import Accepted
from isaforge.base.errors import IsaforgeError
from isaforge.builder.pipeline import BuildOptions, build
from isaforge.conda.gate import level_dependency
from isaforge.spec.model import BuildSettings
from isaforge.spec.reader import read_spec
from support.packages import library, pack_conda, pack_wheel
from support.parts import Parts
from support.programs import need, run
from support.projects import write_project

PLATFORM = "manylinux_2_17_x86_64"


@pytest.fixture
def parts(tmp_path):
    return Parts(tmp_path)


def add_wheel(parts, folder, tag, files=None):
    (folder := parts.folder / folder).mkdir(parents=True, exist_ok=True)
    files = {"libdemo.so": library(folder, 1), "built_in": str(folder), **(files or {})}
    return pack_wheel(folder, files, name="probe", tag=f"{tag}-{PLATFORM}")


def origin(wheel):
    return zipfile.Path(wheel, "built_in").read_text()


def merge_wheels(parts, pythons, levels=(1,), abi3=False):
    settings = {"build": BuildSettings("python", abi3=abi3), "pythons": pythons, "levels": levels}
    return parts.merge(**settings, options={"only": "wheel"})


def test_a_package_without_compiled_code_is_not_published_as_v3(parts):
    gated = {"name": "probe", "build": "x86_64_v3_200", "depends": level_dependency(3)}
    pack_conda(parts.folder, {"lib/probe.py": "slow = True"}, **gated)
    for accept in [(), (Accepted("checked", file="libgone.so"),)]:
        with pytest.raises(IsaforgeError, match="no compiled code, so it is not published as v3"):
            parts.merge(levels=(3,), accept=accept)
    assert not (parts.out / "channel").exists()


def test_a_wheel_whose_optional_extension_failed_is_not_published(tmp_path):
    need("cc")
    files = {
        "setup.py": """
            from setuptools import Extension, setup
            setup(name="a", version="1", ext_modules=[Extension("a", ["a.c"], optional=True)])
        """,
        "a.c": "#include <no_such_library.h>",
        "spec.yaml": "{name: a, version: 1, source: ., levels: v3, build: {system: python}}",
    }
    spec = read_spec(write_project(tmp_path, files) / "spec.yaml")
    with pytest.raises(IsaforgeError, match=r"wheel-v3.* holds no compiled code"):
        build(spec, tmp_path / "out", BuildOptions(only="wheel"))


def test_a_level_that_lost_one_of_its_modules_is_not_published(parts, tmp_path):
    (tmp_path / "fast.c").write_text("void *PyInit_fast(void) { return 0; }")
    run(need("cc"), "-shared", "-fPIC", "fast.c", "-o", "fast.so", cwd=tmp_path)
    add_wheel(parts, "x86-64-v1", "cp313-cp313", {"fast.so": tmp_path / "fast.so"})
    add_wheel(parts, "x86-64-v3", "cp313-cp313")
    with pytest.raises(IsaforgeError, match=r"lacks fast\.so, which v1 has"):
        merge_wheels(parts, ("3.13",), levels=(1, 3))


def test_a_version_that_only_the_build_knows_is_held_against_the_spec(parts):
    files = {"lib/python3.13/site-packages/probe-2.0.dist-info/METADATA": ""}
    pack_conda(parts.folder, files, name="probe", build="py313_x86_64_v1_0")
    with pytest.raises(IsaforgeError, match=r"says version 1\.0, but .* calls itself 2\.0"):
        parts.merge(build=BuildSettings("python"), pythons=("3.13",), options={"only": "conda"})


def test_the_abi3_wheel_that_each_pythons_job_built_is_published_once(parts):
    first = add_wheel(parts, "py312", "cp39-abi3")
    add_wheel(parts, "py313", "cp39-abi3")
    free_threaded = add_wheel(parts, "py314t", "cp314-cp314t")
    for abi3 in (True, False):
        result = merge_wheels(parts, ("3.12", "3.13", "3.14t"), abi3=abi3)
        published = {path.name: origin(path) for path in parts.out.glob("wheels/*.whl")}
        assert published == {path.name: origin(path) for path in (first, free_threaded)}
        assert any("abi3: true" in each for each in result.warnings) != abi3


def test_each_python_takes_the_abi3_wheel_that_pip_would(parts):
    add_wheel(parts, "a", "cp311-abi3"), add_wheel(parts, "b", "cp312-abi3")
    builds = merge_wheels(parts, ("3.11", "3.13")).builds
    assert [each.path.name.split("-")[2] for each in builds] == ["cp311", "cp312"]


def test_a_build_for_one_python_is_not_published_as_abi3(parts):
    module = {"a.cpython-312-x86_64-linux-gnu.so": library(parts.folder, 1)}
    add_wheel(parts, "a", "cp312-cp312", module)
    with pytest.raises(IsaforgeError, match=r"says abi3, but .* loads only in Python 3\.12"):
        merge_wheels(parts, ("3.12", "3.13"), abi3=True)
