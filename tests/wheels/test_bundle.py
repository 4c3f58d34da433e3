"""What `wheel bundle` writes, and what it refuses."""

import ast
import email
import os
import shutil
import sys

import pytest

from isaforge.audit.checks.level import Accepted, LevelError
from isaforge.audit.paths import audit_artifact
from isaforge.base.errors import IsaforgeError
from isaforge.wheels.bundle import BundleOptions, bundle_wheels, merge
from support.compile import compile_c
from support.extensions import (
    SUFFIX,
    TAG,
    Environment,
    contents,
    extension,
    level_library,
    level_wheel,
    linked_extension,
)
from support.foreign import MINGW
from support.packages import pack_wheel
from support.programs import HASWELL, isaforge, isaforge_json, run

CORE = f"demo/_core{SUFFIX}"


def bundled(tmp_path, *wheels, **options):
    return bundle_wheels(wheels, tmp_path / "dist", BundleOptions(**options))


def binaries(result):
    return {
        name for name in contents(result.wheels[0]) if name.startswith("demo/") and ".so" in name
    }


def refusal(tmp_path, *wheels, **options):
    with pytest.raises(IsaforgeError) as caught:
        bundled(tmp_path, *wheels, **options)
    assert not (tmp_path / "dist").exists()
    return str(caught.value)


def levels(tmp_path, files_at, which=(1, 3)):
    return [level_wheel(tmp_path, level, files_at(level)) for level in which]


def with_library(tmp_path, more=lambda level: {}):
    module = linked_extension(tmp_path / "link", "_core", "libwork.so.1", "$ORIGIN")

    def files(level):
        return {CORE: module, "demo/libwork.so.1": level_library("libwork.so.1", level)} | more(
            level
        )

    return levels(tmp_path, files)


@pytest.mark.parametrize("split", [[], ["--split"]], ids=["whole", "split"])
def test_the_tools_of_publishing_accept_a_bundle(tmp_path, split):
    document = isaforge_json(
        "wheel-bundle", "wheel", "bundle", *with_library(tmp_path), "-o", tmp_path / "dist", *split
    )
    assert document["warnings"] == []
    wheels = [wheel["path"] for wheel in document["wheels"]]
    assert len(wheels) == (3 if split else 1)
    run(sys.executable, "-m", "twine", "check", "--strict", *wheels)
    for wheel in wheels:
        run(sys.executable, "-m", "wheel", "unpack", wheel, "-d", tmp_path / "unpacked")
        shown = run(sys.executable, "-m", "auditwheel", "show", wheel).stdout
        assert 'platform tag: "manylinux_' in " ".join(shown.split())
    isaforge("audit", *wheels)


def test_a_bundle_survives_auditwheel_repair(tmp_path):
    def files(level):
        return {CORE: extension("_core", level, "-Wl,--no-as-needed")}

    wheels = [level_wheel(tmp_path, n, files(n), tag="cp39-abi3-linux_x86_64") for n in (1, 3)]
    (bundle,) = bundled(tmp_path, *wheels).wheels
    run(
        sys.executable, "-m", "auditwheel", "repair", "--strip", bundle, "-w", tmp_path / "repaired"
    )
    environment = Environment(tmp_path / "environment")
    environment.uv("install", "--no-cache", *(tmp_path / "repaired").iterdir())
    code = "import demo, sys; print(demo.level(), 'ctypes' in sys.modules)"
    assert environment.output(code, model=HASWELL) == "3 False"


def test_the_same_inputs_give_the_same_bytes(tmp_path):
    wheels = with_library(tmp_path)
    isaforge("wheel", "bundle", *wheels, "-o", tmp_path / "a", env={"PYTHONHASHSEED": 1})
    copies = [shutil.copy(wheel, tmp_path / "link") for wheel in reversed(wheels)]
    os.utime(copies[0], (0, 0))
    other = {"PYTHONHASHSEED": 2, "TZ": "Asia/Tokyo"}
    isaforge("wheel", "bundle", *copies, "-o", tmp_path / "b", env=other, umask=0o077)
    (first,), (second,) = (tmp_path / "a").iterdir(), (tmp_path / "b").iterdir()
    assert first.name == f"demo-1.0-{TAG}.whl"
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize(
    ("metadata", "content_type"),
    [
        ("\nA description.\n", "text/x-rst"),
        ("Description-Content-Type: text/markdown\n\nA description.\n", "text/markdown"),
        ("", None),
    ],
)
def test_a_description_gets_the_format_that_pypi_assumes(tmp_path, metadata, content_type):
    stored = contents(bundled(tmp_path, level_wheel(tmp_path, 3, metadata=metadata)).wheels[0])
    fields = email.message_from_bytes(stored["demo-1.0.dist-info/METADATA"])
    assert fields["Description-Content-Type"] == content_type
    assert fields.get_payload() == ("A description.\n" if content_type else "")


def test_the_audit_holds_each_build_to_its_own_level(tmp_path):
    result = bundled(tmp_path, *levels(tmp_path, lambda level: {}, (1, 2, 3)))
    audit = audit_artifact(result.wheels[0])
    assert (audit.level, audit.beyond_claim, audit.unanalysed) == (1, set(), ())
    assert ["avx" in build.requires for build in audit.builds] == [False, False, True]


def test_identical_binaries_are_stored_once(tmp_path):
    def files(level):
        return {
            CORE: extension("_core", 3 if level == 3 else 1),
            "demo/_same.so": extension("_same", 1),
        }

    result = bundled(tmp_path, *levels(tmp_path, files, (1, 2, 3)))
    assert binaries(result) == {
        "demo/_same.so",
        f"demo/_core.x86-64-v1{SUFFIX}",
        f"demo/_core.x86-64-v3{SUFFIX}",
    }
    assert "v2.whl has the same binaries as" in result.warnings[0]


def test_copies_that_were_links_to_a_library_are_left_out_aloud(tmp_path):
    def copy(level):
        return {"demo/libwork.so": level_library("libwork.so.1", level)}

    result = bundled(tmp_path, *with_library(tmp_path, copy))
    assert "demo/libwork.so" not in binaries(result)
    assert "demo/libwork.so" in result.warnings[0]


def test_a_wheel_keeps_its_scripts_data_and_compiled_sources(tmp_path):
    def files(level):
        return {
            "demo-1.0.data/scripts/tool": "#!python\nimport inner; print(inner.level())",
            f"demo-1.0.data/platlib/inner{SUFFIX}": extension("inner", level),
            "demo-1.0.data/purelib/inner.pyi": "def level() -> int: ...",
            "demo/_core.py": "# what Cython compiled",
            "demo-1.0.dist-info/sboms/libraries.json": str(level),
        }

    result = bundled(tmp_path, *levels(tmp_path, files), name="renamed")
    environment = Environment(tmp_path / "environment")
    environment.pip("install", "--no-index", result.wheels[0])
    assert run(environment.folder / "bin" / "tool", env={"ISAFORGE_LEVEL": 1}).stdout == "1\n"
    assert (environment.site / "demo/_core.pyi").read_text() == "# what Cython compiled"
    assert (environment.site / "inner/__init__.pyi").exists()
    assert len(list(environment.site.glob("renamed-1.0.dist-info/sboms/*"))) == 2


@pytest.mark.parametrize(
    "source",
    [
        b"",
        b"# only a comment",
        b'"""Doc."""',
        b'#!/usr/bin/python\n"""Doc.\n"""\nfrom __future__ import (\n  annotations)\n\nimport os\n',
        b'\xef\xbb\xbf("Doc.")\r\nif True:\r\n    import os\r\n',
        b"# coding: latin-1\n'D\xf6c.'\n@staticmethod\ndef f(): pass",
    ],
)
def test_the_guard_comes_first_but_for_the_docstring_and_future_imports(tmp_path, source):
    result = bundled(tmp_path, level_wheel(tmp_path, 3, {"demo/__init__.py": source}))
    guarded = contents(result.wheels[0])["demo/__init__.py"]
    compile(guarded, "__init__.py", "exec")
    before, after = ast.parse(source), ast.parse(guarded)
    assert ast.get_docstring(after) == ast.get_docstring(before)
    statements = [ast.unparse(each) for each in after.body]
    place = statements.index("__import__('_isaforge_demo').bundle.level()")
    assert statements[:place] + statements[place + 1 :] == list(map(ast.unparse, before.body))
    assert not {"import os", "def f"} & {line[:9] for line in statements[:place]}


def test_a_namespace_that_other_projects_share_is_not_guarded(tmp_path):
    shared = b"__path__ = __import__('pkgutil').extend_path(__path__, __name__)\n"
    files = {"space/__init__.py": shared, "space/ours/__init__.py": ""}
    stored = contents(bundled(tmp_path, level_wheel(tmp_path, 3, files)).wheels[0])
    assert stored["space/__init__.py"] == shared
    assert b"_isaforge_demo" in stored["space/ours/__init__.py"]


class TestTwoProjects:
    """As polars and polars-lts-cpu are: unlabelled, with two names and different Python files."""

    @pytest.fixture
    def wheels(self, tmp_path):
        def wheel(name, level):
            files = {"demo/__init__.py": f"BUILD = {name!r}", CORE: extension("_core", level)}
            metadata = f"Requires-Dist: {name}[a]; extra == 'all'\nRequires-Dist: demo-lts-extra\n"
            return pack_wheel(tmp_path, files, name=name, tag=TAG, metadata=metadata)

        return wheel("demo", 3), wheel("demo-lts", 1)

    def test_they_are_refused_unless_told_whose_files_to_keep(self, tmp_path, wheels):
        message = refusal(tmp_path, *wheels)
        assert all(wheel.name in message for wheel in wheels)
        assert "demo/__init__.py" in message

    @pytest.mark.parametrize("word", ["demo_LTS", "v1", f"demo_lts-1.0-{TAG}.whl"])
    def test_they_become_one(self, tmp_path, wheels, word):
        result = bundled(tmp_path, *wheels, python_from=word, name="Demo")
        stored = contents(result.wheels[0])
        assert stored["demo/__init__.py"] == b"BUILD = 'demo-lts'"
        metadata = email.message_from_bytes(stored["demo-1.0.dist-info/METADATA"])
        assert metadata["Name"] == "Demo"
        assert metadata.get_all("Requires-Dist") == ["Demo[a]; extra == 'all'", "demo-lts-extra"]
        assert "demo/__init__.py" in result.warnings[0]

    def test_the_word_must_name_one_of_them(self, tmp_path, wheels):
        assert "names 0 of these wheels" in refusal(tmp_path, *wheels, python_from="v2")

    def test_the_name_must_be_one(self, tmp_path, wheels):
        assert "cannot be a project's name" in refusal(
            tmp_path, *wheels, python_from="1", name="../x"
        )


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"name": "other"}, "different projects"),
        ({"version": "1.1"}, "different releases"),
        ({"tag": "cp312-cp312-manylinux_2_17_x86_64"}, "different Python tags"),
        ({"tag": "cp39-abi3-musllinux_1_2_x86_64"}, "different platforms"),
        ({"files": {"demo/__init__.py": "changed"}}, "differ in more than their binaries"),
        ({"files": {"demo/extra.txt": ""}}, "demo/extra.txt"),
        ({"metadata": "Requires-Dist: more\n"}, "METADATA"),
        ({"level": 1, "tag": "cp39-abi3-manylinux_2_28_x86_64"}, "are both x86-64-v1 builds"),
    ],
)
def test_wheels_that_do_not_belong_together_are_both_named(tmp_path, second, cause):
    wheels = level_wheel(tmp_path, 1), level_wheel(tmp_path, **{"level": 3} | second)
    message = refusal(tmp_path, *wheels)
    assert cause in message
    assert all(wheel.name in message for wheel in wheels)


def test_a_wheel_that_needs_more_than_its_label_is_a_finding(tmp_path):
    wheels = level_wheel(tmp_path, 1), level_wheel(tmp_path, 3, label="x86_64_v2")
    result = isaforge("wheel", "bundle", *wheels, "-o", tmp_path / "dist", status=1)
    assert f"{wheels[1].name} needs more than x86-64-v2" in result.stderr
    assert not (tmp_path / "dist").exists()


def test_a_plain_wheel_beside_labelled_ones_claims_v1_unless_its_code_is_accepted(tmp_path):
    wheels = level_wheel(tmp_path, 2, labelled=False), level_wheel(tmp_path, 3)
    with pytest.raises(LevelError):
        bundled(tmp_path, *wheels)
    result = bundled(tmp_path, *wheels, accepted=[Accepted("it checks", file="_core*")])
    assert [build.level for build in result.builds] == [1, 3]


def test_what_has_no_levels_is_refused(tmp_path):
    arm = level_wheel(tmp_path, 1, tag="cp39-abi3-manylinux_2_17_aarch64")
    assert "is not a wheel for x86-64" in refusal(tmp_path, arm)
    assert "holds no x86-64 code" in refusal(tmp_path, level_wheel(tmp_path, 1, {CORE: None}))
    (bundle,) = bundle_wheels([level_wheel(tmp_path, 3)], tmp_path / "first").wheels
    assert "is a bundle already" in refusal(tmp_path, bundle)


def test_one_wheel_is_not_split_and_at_v1_gains_nothing(tmp_path):
    wheel = level_wheel(tmp_path, 1)
    assert "cannot be split" in refusal(tmp_path, wheel, split=True)
    assert "changes nothing" in bundled(tmp_path, wheel).warnings[0]


def test_a_damaged_binary_is_refused(tmp_path):
    cut_off = level_wheel(tmp_path, 3, {"demo/_cut.so": extension("_cut", 3)[:3000]})
    assert "demo/_cut.so" in refusal(tmp_path, cut_off)


@pytest.mark.parametrize("path", ["demo/libctypes.so", "demo-1.0.data/scripts/program"])
def test_a_binary_that_differs_and_that_no_module_links_with_is_refused(tmp_path, path):
    wheels = levels(tmp_path, lambda level: {path: level_library("libctypes.so", level)})
    message = refusal(tmp_path, *wheels)
    assert f"{path.removeprefix('demo-1.0')}: differs between levels" in message


@pytest.mark.parametrize(
    "line",
    [
        "CDLL(here / 'libwork.so.1')",
        'CDLL(f"{here}/libwork{suffix}")',
        f"'_core{SUFFIX}'",
        "glob('_core*.so')",
        "CDLL(here / ('_core' + EXTENSION_SUFFIXES[0]))",
        "CDLL(find_spec('demo._core').origin)",
    ],
)
def test_a_file_that_python_opens_by_its_name_is_not_renamed(tmp_path, line):
    wheels = with_library(tmp_path, lambda level: {"demo/ffi.py": f"# see libwork.so\n{line}"})
    assert refusal(tmp_path, *wheels).startswith("demo/ffi.py:2: names demo/")


def test_asking_whether_a_module_is_there_names_no_file(tmp_path):
    source = "folder = Path(find_spec('demo._core').origin).parent"
    assert not bundled(tmp_path, *levels(tmp_path, lambda level: {"demo/ask.py": source})).warnings


def test_binaries_with_one_obstacle_are_one_problem(tmp_path):
    def files(level):
        return {f"demo/lib{each}.so": level_library("libctypes.so", level) for each in "abc"}

    message = refusal(tmp_path, *levels(tmp_path, files))
    assert message.count("differs between levels") == 1
    assert "Likewise:\n  demo/libb.so\n  demo/libc.so" in message


def test_python_files_are_not_kept_for_a_build_that_lacks_their_modules(tmp_path):
    moved = {
        "demo/__init__.py": "from ._fast import level",
        CORE: None,
        f"demo/_fast{SUFFIX}": extension("_fast", 3),
    }
    wheels = level_wheel(tmp_path, 1), level_wheel(tmp_path, 3, moved)
    message = refusal(tmp_path, *wheels, python_from="v1")
    assert message.startswith(f"{wheels[1]} lacks modules")
    assert "demo/_core" in message


def test_the_report_tells_wheels_of_one_name_apart(tmp_path):
    wheels = [level_wheel(tmp_path / f"at{n}", n, labelled=False) for n in (1, 3)]
    relative = [wheel.relative_to(tmp_path) for wheel in wheels]
    shown = isaforge("wheel", "bundle", *relative, "-o", "dist", cwd=tmp_path).stdout
    assert all(str(wheel) in shown for wheel in relative)


def test_a_folder_is_answered_with_the_way_to_name_its_wheels(tmp_path):
    (tmp_path / "wheels").mkdir()
    result = isaforge("wheel", "bundle", "wheels/", "-o", "dist", cwd=tmp_path, status=2)
    assert "as in wheels/*.whl" in result.stderr


def test_a_module_that_is_compiled_at_some_levels_only_is_refused(tmp_path):
    def files(level):
        return {"demo/_fast.py": "", "demo/_fast.so": extension("_fast", 3) if level == 3 else None}

    assert "at some levels only" in refusal(tmp_path, *levels(tmp_path, files))


def test_a_library_outside_site_packages_is_not_switched(tmp_path):
    def moved(level):
        library = level_library("libwork.so.1", level)
        return {"demo/libwork.so.1": None, "demo-1.0.data/data/lib/libwork.so.1": library}

    assert "outside site-packages" in refusal(tmp_path, *with_library(tmp_path, moved))


class TestWindows:
    def wheel(self, folder, level, dll):
        flags = "-shared", f"-DLEVEL={level}"
        source = "__declspec(dllexport) int work(void) { return LEVEL; }"
        library = compile_c(folder, source, *flags, name=dll, compiler=MINGW)
        source = "int work(void); __declspec(dllexport) int PyInit__core(void) { return work(); }"
        module = compile_c(folder, source, *flags, library, name="_core.pyd", compiler=MINGW)
        files = {CORE: None, "demo/_core.pyd": module, f"demo/{dll}": library}
        return level_wheel(folder, level, files, tag="cp39-abi3-win_amd64")

    def test_libraries_with_a_name_for_each_level_are_bundled(self, tmp_path):
        result = bundled(tmp_path, *(self.wheel(tmp_path, n, f"work-{n}.dll") for n in (1, 3)))
        assert result.builds[1].files == ("demo/_core.x86-64-v3.pyd", "demo/work-3.dll")
        assert not [name for name in contents(result.wheels[0]) if name.endswith(".so")]

    def test_libraries_of_one_name_are_refused(self, tmp_path):
        wheels = [self.wheel(tmp_path, level, "work.dll") for level in (1, 3)]
        assert "only ELF files can be relinked" in refusal(tmp_path, *wheels)


def test_two_files_for_one_module_are_refused(tmp_path):
    wheels = levels(tmp_path, lambda level: {"demo/_core.so": extension("_core", level)})
    assert "is not the one file of the module demo/_core" in refusal(tmp_path, *wheels)


def test_a_bundle_replaces_a_bundle_but_never_its_input(tmp_path):
    wheels = levels(tmp_path, lambda level: {})
    assert bundled(tmp_path, *wheels) == bundled(tmp_path, *wheels)
    before = wheels[0].read_bytes()
    with pytest.raises(IsaforgeError, match="which is not a bundle"):
        bundle_wheels(wheels, tmp_path)
    assert wheels[0].read_bytes() == before


def test_the_platform_is_that_of_the_build_that_needs_the_newest_system(tmp_path):
    old = level_wheel(tmp_path, 1, tag="cp39-abi3-manylinux_2_28_x86_64.manylinux1_x86_64")
    new = level_wheel(tmp_path, 3, tag="cp39-abi3-manylinux2014_x86_64")
    result = bundled(tmp_path, old, new)
    assert result.wheels[0].name == "demo-1.0-cp39-abi3-manylinux2014_x86_64.whl"
    assert "older systems lose" in result.warnings[0]


def test_what_pypi_would_refuse_is_pointed_out(tmp_path, monkeypatch):
    monkeypatch.setattr(merge, "PYPI_SIZE_LIMIT", 1000)
    options = {"tag": "cp39-abi3-linux_x86_64", "version": "1.0+local"}
    result = bundled(tmp_path, *(level_wheel(tmp_path, level, **options) for level in (1, 3)))
    for warning, cause in zip(
        result.warnings, ["auditwheel", "local version", "--split"], strict=True
    ):
        assert cause in warning


def test_runtime_wheels_carry_the_licence_and_are_pinned(tmp_path):
    files = {"demo-1.0.dist-info/LICENSE": "MIT", "demo-1.0.dist-info/entry_points.txt": ""}
    wheels = [level_wheel(tmp_path, level, files, metadata="License: MIT\n") for level in (1, 3)]
    front, _, runtime = map(contents, bundled(tmp_path, *wheels, split=True).wheels)

    requires = email.message_from_bytes(front["demo-1.0.dist-info/METADATA"]).get_all(
        "Requires-Dist"
    )
    assert requires == ["demo-x86-64-v1==1.0", "demo-x86-64-v3==1.0"]
    assert not [name for name in front if name.endswith(SUFFIX)]
    info = "demo_x86_64_v3-1.0.dist-info"
    assert email.message_from_bytes(runtime[f"{info}/METADATA"])["License"] == "MIT"
    assert {name.removeprefix(f"{info}/") for name in runtime} == {
        f"demo/_core.x86-64-v3-1.0{SUFFIX}",
        *("LICENSE", "METADATA", "WHEEL", "RECORD", "isaforge-bundle.json"),
    }
