import shutil

import pytest

from isaforge.base.errors import IsaforgeError
from isaforge.base.files import sha256_of
from isaforge.spec.init import init
from isaforge.spec.model import About, RemoteSource
from isaforge.spec.reader import read_spec
from support.programs import ROOT, isaforge, isaforge_json
from support.projects import PROJECTS, commit_and_tag, write_project
from support.server import serving

PKG_INFO = "Metadata-Version: 2.1\nName: Fast_Thing\nVersion: {}\nLicense: UNKNOWN\n"


def spec_of(tmp_path, files, folder="probe"):
    init(str(write_project(tmp_path / folder, files)), tmp_path / "spec.yaml")
    return read_spec(tmp_path / "spec.yaml")


def sdist(folder, version):
    files = {
        "setup.py": "raise SystemExit('an sdist says enough without being run')",
        "PKG-INFO": PKG_INFO.format(version),
        "fast.egg-info/top_level.txt": "fast\n",
        "fast.egg-info/requires.txt": "numpy>=1\n[:os_name=='nt']\ncolorama\n[dev]\npytest\n",
    }
    name = f"fast_thing-{version}"
    write_project(folder / name, files)
    return shutil.make_archive(str(folder / name), "gztar", folder, name)


@pytest.mark.parametrize(
    ("kind", "system", "languages"),
    [
        ("scikit-build-core", "python", ("c", "cxx")),
        ("meson-python", "python", ("c",)),
        ("maturin", "python", ("c", "rust")),
        ("cmake", "cmake", ("c", "cxx")),
        ("meson", "meson", ("c",)),
        ("autotools", "autotools", ("c",)),
        ("make", "make", ("c",)),
        ("fortran", "make", ("c", "fortran")),
        ("cargo", "cargo", ("c", "rust")),
        ("script", "script", ("c",)),
    ],
)
def test_each_build_system_gives_its_name_and_version(tmp_path, kind, system, languages):
    spec = spec_of(tmp_path, PROJECTS[kind])
    assert (spec.name, spec.version.removesuffix(".0")) == ("probe", "1.10")
    assert (spec.build.system, spec.build.languages) == (system, languages)


def test_python_metadata_becomes_conda_requirements_and_stays_text(tmp_path):
    pyproject = """
        [build-system]
        requires = ["setuptools>=61", "Cython~=3.0", "cmake", "oldest-supported-numpy"]
        [project]
        name = "Fast.Thing"
        version = "2.0rc1"
        description = 'It\u2019s "fast": $(true) {{ x }} # really'
        dependencies = ["torch>=2", "pywin32; os_name == 'nt'"]
        classifiers = ["License :: OSI Approved :: Apache Software License"]
        urls = {Source = "https://github.com/example/fast"}
    """
    files = {"pyproject.toml": pyproject, "src/fast_thing/__init__.py": "", "COPYING": ""}
    spec = spec_of(tmp_path, files, "it's a $(folder)")
    assert (spec.name, spec.version, spec.source.name) == (
        "fast-thing",
        "2.0rc1",
        "it's a $(folder)",
    )
    assert spec.about == About(
        'It\u2019s "fast": $(true) {{ x }} # really',
        "https://github.com/example/fast",
        "Apache-2.0",
        ("COPYING",),
    )
    assert spec.about.maintainers == () and spec.requirements.run == (
        "pytorch >=2",
        'pywin32; os_name == "nt"',
    )
    host = ("setuptools >=61", "cython >=3.0,3.*", "numpy")
    assert (spec.requirements.build, spec.requirements.host) == (("cmake",), host)
    assert spec.test.imports == ("fast_thing",)


def test_a_project_that_needs_a_later_python_gets_it(tmp_path):
    pyproject = '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.25"'
    assert spec_of(tmp_path, {"pyproject.toml": pyproject}).pythons == ("3.25",)


@pytest.mark.parametrize(("file", "warned"), [("a.py", True), ("a.pyx", False)])
def test_a_project_with_nothing_to_compile_is_told_so(tmp_path, file, warned):
    files = {"pyproject.toml": '[project]\nname = "a"\nversion = "1"', file: ""}
    new = init(str(write_project(tmp_path / "a", files)), tmp_path / "spec.yaml")
    assert any("no code to compile" in each for each in new.project.warnings) == warned


def test_libraries_are_mapped_or_warned_of(tmp_path):
    text = (
        "project(a C)\nfind_package(ZLIB REQUIRED)\nfind_package(Rare REQUIRED)\nfind_package(PNG)"
    )
    new = init(str(write_project(tmp_path / "a", {"CMakeLists.txt": text})), tmp_path / "s.yaml")
    assert new.project.requirements.host == ("zlib",)
    assert new.project.warnings[0].startswith("CMakeLists.txt:3: if the build needs Rare")


def test_the_libraries_of_a_setuptools_extension_are_mapped(tmp_path):
    files = {"PKG-INFO": PKG_INFO.format(1), "setup.py": "Extension(libraries=['m', 'z', 'gmp'])"}
    assert spec_of(tmp_path, files).requirements.host == ("setuptools", "zlib", "gmp")


def test_a_go_module_takes_its_version_from_git(tmp_path):
    files = {"go.mod": "module example.org/Tool/v2\n", "a.go": 'import "C"\n', "Makefile": ""}
    commit_and_tag(write_project(tmp_path / "probe", files), "v2.1.0")
    spec = spec_of(tmp_path, {})
    assert (spec.name, spec.version, spec.build.languages) == ("tool", "2.1.0", ("c", "go"))


def test_a_folder_gives_what_the_project_does_not_say(tmp_path):
    files = {
        "Makefile": "",
        "pyproject.toml": "[tool.ruff]",
        "LICENSE": (ROOT / "LICENSE").read_text(),
    }
    spec = spec_of(tmp_path, files, "My Tool-3.2")
    assert (spec.name, spec.version, spec.build.system) == ("my-tool", "3.2", "make")
    assert spec.about.license == "MIT"


def test_flags_that_defeat_a_level_are_told_with_file_and_line(tmp_path):
    cmake = "project(a)\nif(NOT DEFINED ENV{A_PORTABLE})\n  add_compile_options(-march=native)\n"
    write_project(tmp_path / "a", {"CMakeLists.txt": cmake})
    told = isaforge("init", "a", "-o", "spec.yaml", cwd=tmp_path)
    assert "warning: CMakeLists.txt:3: -march=native" in told.stderr
    assert "if A_PORTABLE turns the flag off" in told.stdout
    document = isaforge_json("init", "init", "a", "-o", "spec.yaml", "--force", cwd=tmp_path)
    assert [(flag["file"], flag["line"]) for flag in document["flags"]] == [("CMakeLists.txt", 3)]


def test_an_old_sdist_is_read_without_being_run(tmp_path):
    init(sdist(tmp_path, "1.10"), tmp_path / "spec.yaml")
    spec = read_spec(tmp_path / "spec.yaml")
    assert (spec.name, spec.version, spec.about.license) == ("fast-thing", "1.10", None)
    assert (spec.requirements.run, spec.test.imports) == (
        ("numpy >=1", 'colorama; os_name == "nt"'),
        ("fast",),
    )


def test_a_name_is_looked_up_on_pips_index(tmp_path, monkeypatch):
    for version in ("1.9", "1.10", "2.0rc1"):
        sdist(tmp_path / "fast-thing", version)
    with serving(tmp_path) as server:
        monkeypatch.setenv("PIP_INDEX_URL", server.url)
        init("Fast_Thing", tmp_path / "newest.yaml")
        monkeypatch.setenv("PIP_INDEX_URL", server.url.replace("://", "://me:secret@"))
        init("fast-thing==1.9", tmp_path / "private.yaml")
        with pytest.raises(IsaforgeError, match="has no sdist"):
            init("fast-thing>3", tmp_path / "none.yaml")
    path = "fast-thing/fast_thing-1.10.tar.gz"
    expected = RemoteSource(f"{server.url.rstrip('/')}/{path}", sha256_of(tmp_path / path))
    assert read_spec(tmp_path / "newest.yaml").source == expected
    assert read_spec(tmp_path / "private.yaml").source == tmp_path / "fast_thing-1.9.tar.gz"
    assert "secret" not in (tmp_path / "private.yaml").read_text()


@pytest.mark.parametrize(
    ("files", "source", "message"),
    [
        ({"a/README": ""}, "a", "no build system"),
        ({"a/pyproject.toml": "[project"}, "a", "not valid TOML"),
        ({"a/Cargo.toml": "package = 1"}, "a", "wrong type"),
        ({"a.whl": ""}, "a.whl", "neither a folder nor a source archive"),
        ({}, "./gone", "does not exist"),
        ({}, "gone.tar.gz", "does not exist"),
    ],
)
def test_a_source_that_cannot_be_read_writes_no_spec(tmp_path, monkeypatch, files, source, message):
    monkeypatch.chdir(write_project(tmp_path, files))
    with pytest.raises(IsaforgeError, match=message):
        init(source, tmp_path / "spec.yaml")
    assert not (tmp_path / "spec.yaml").exists()


def test_an_existing_spec_is_kept(tmp_path):
    write_project(tmp_path, {"Makefile": "", "spec.yaml": "mine"})
    with pytest.raises(IsaforgeError, match="already exists"):
        init(str(tmp_path), tmp_path / "spec.yaml")
    assert (tmp_path / "spec.yaml").read_text() == "mine"


def test_the_same_command_may_be_run_again(tmp_path):
    write_project(tmp_path, {"Makefile": ""})
    first = init(str(tmp_path), tmp_path / "spec.yaml")
    assert init(str(tmp_path), tmp_path / "spec.yaml") == first
