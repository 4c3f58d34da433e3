"""What `init` learns from a Python project's files."""

from textwrap import dedent

import pytest

from isaforge.conda.channels.index import publish
from isaforge.conda.package import Package
from isaforge.spec.init import init
from isaforge.spec.model import RUNNING_PYTHON, Needs
from isaforge.spec.reader import read_spec
from support.projects import write_project


@pytest.fixture
def described(tmp_path):
    def describe(more="", files=(), name="fast", **options):
        pyproject = f'[project]\nname = "{name}"\nversion = "1"\n{dedent(more)}'
        files = files if isinstance(files, dict) else dict.fromkeys(files, "")
        project = write_project(tmp_path / "a", {"pyproject.toml": pyproject, "a.c": "", **files})
        new = init(str(project), tmp_path / "spec.yaml", **options)
        return read_spec(new.file), "\n".join(new.project.warnings)

    return describe


def test_markers_are_kept_unless_the_supported_pythons_settle_them(described):
    spec, warnings = described("""
        requires-python = ">=3.10"
        dependencies = [
            "tomli>=1; python_version < '3.11'",
            "gone; python_version < '3.10'",
            "always; platform_python_implementation == 'CPython'",
            "colorama; sys_platform == 'win32'",
            "odd; platform_release != 'x'",
        ]
    """)
    assert spec.python_min == "3.10"
    assert spec.requirements.run == (
        'tomli >=1; python_version < "3.11"',
        "always",
        'colorama; sys_platform == "win32"',
        "odd",
    )
    assert "cannot select on platform_release" in warnings


@pytest.mark.parametrize(
    ("name", "folders", "imports"),
    [
        ("fast", ["lib/fast"], ("fast",)),
        ("PyYAML", ["lib/yaml", "lib/_yaml"], ("yaml",)),
        ("python-lzf", ["lzf", "tests"], ("lzf",)),
        ("Pillow", ["src/PIL", "src/tests"], ("PIL",)),
        ("bindings", ["src/_ffi"], ("_ffi",)),
        ("fast", ["src/one", "src/two"], ()),
        ("fast", ["helpers"], ()),
    ],
)
def test_a_package_is_found_where_there_is_no_doubt(described, name, folders, imports):
    spec, _ = described(files=[f"{each}/__init__.py" for each in folders], name=name)
    assert spec.test.imports == imports


def test_tests_and_settings_come_from_cibuildwheel(described):
    spec, warnings = described(
        """
        optional-dependencies = {test = ["fast[plot]", "pytest>=8"], plot = ["matplotlib"]}
        [dependency-groups]
        dev = ["ruff", {include-group = "more"}]
        more = ["hypothesis", {include-group = "dev"}]
        [tool.cibuildwheel]
        test-command = "false"
        test-extras = "test"
        test-groups = ["dev"]
        test-requires = "'numpy>=2' scipy"
        config-settings = {setup-args = ["-Da=1", "-Db=2"]}
        [tool.cibuildwheel.linux]
        test-command = ["pytest {project}/tests/unit/test_a.py -k 'not slow'"]
        environment = 'FAST=1 CFLAGS="$CFLAGS -O3" PATH=$PATH:/opt/bin ROOT=/opt/x PIP_PRE=1'
        before-all = "yum install -y rare-devel"
        """,
        ["tests/unit/test_a.py", "conftest.py"],
    )
    assert spec.test.commands == ("pytest tests/unit/test_a.py -k 'not slow'",)
    assert spec.test.files == ("tests", "conftest.py")
    assert spec.test.needs == Needs(
        ("numpy >=2", "scipy", "matplotlib-base", "pytest >=8", "hypothesis"),
        ("numpy>=2", "scipy", "matplotlib", "pytest>=8", "hypothesis"),
    )
    assert spec.build.environment == {"FAST": "1", "CFLAGS": "-O3"}
    assert spec.build.args == ("-Csetup-args=-Da=1", "-Csetup-args=-Db=2")
    assert "the variable ROOT is not in the spec" in warnings and "before-all is not" in warnings


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ('test-command = "pytest {package}/gone"', "the source has no gone"),
        ('test-command = "twine check {wheel}"', "about wheels"),
        ('test-command = "make -C {project} test"', "the whole source tree"),
        ('test-command = "pytest"\nbefore-test = "pip install rare"', "before-test"),
        ("environment = {STATIC_DEPS = true}", "PyPI's wheels alone"),
    ],
)
def test_what_would_fail_a_good_build_is_left_out_aloud(described, settings, why):
    spec, warnings = described(f"[tool.cibuildwheel]\n{settings}", ["tests/test_a.py"])
    assert not spec.test.commands and not spec.build.environment and why in warnings


def test_a_file_of_test_requirements_is_read_and_conda_gets_no_exact_pins(described):
    settings = '[tool.cibuildwheel]\ntest-command = "pytest"\ntest-requires = "-r {project}/a.txt"'
    spec, _ = described(settings, {"a.txt": "pytest==8.1.2  # why\n\n-r a.txt\n"})
    assert spec.test.needs == Needs(("pytest",), ("pytest==8.1.2",))


def test_the_programs_that_setup_py_runs_are_required(described):
    spec, _ = described(files={"setup.py": "run('cmake')", "setupinfo.py": "run('xslt-config')"})
    assert spec.requirements.build == ("cmake", "make")
    assert spec.requirements.host == ("setuptools", "libxslt")


@pytest.mark.parametrize(
    ("settings", "abi3"),
    [
        ('[tool.scikit-build]\nwheel.py-api = "cp39"', True),
        ('[tool.scikit-build]\nwheel.py-api = "cp329"', False),
        ('[tool.scikit-build]\nwheel.py-api = "py3"', False),
        ('[tool.maturin]\nfeatures = ["pyo3/abi3-py39"]', True),
        ("[tool.meson-python]\nlimited-api = true", True),
        ('[tool.cibuildwheel]\nenvironment = {FAST_LIMITED_API = "1"}', True),
    ],
)
def test_the_stable_abi_is_seen_where_our_python_would_get_it(described, settings, abi3):
    assert described(settings)[0].build.abi3 == abi3


def test_an_abi3_project_is_built_with_the_oldest_python_that_conda_can(described):
    spec, _ = described('[tool.scikit-build]\nwheel.py-api = "cp310"')
    assert RUNNING_PYTHON in spec.pythons and spec.built_pythons == ("3.11",)


@pytest.mark.parametrize(("lacking", "needs"), [("pytest-rare", ("pytest",)), ("rare", ())])
def test_names_are_held_against_the_channel(described, tmp_path, lacking, needs):
    publish(tmp_path / "channel", [Package("typing_inspect", "1", "0")])
    settings = f"""
        dependencies = ["typing-inspect>=1", "unheard", "pywin32; os_name == 'nt'"]
        [tool.cibuildwheel]
        test-command = "pytest"
        test-requires = ["pytest", "{lacking}"]
    """
    spec, warnings = described(settings, channels=[str(tmp_path / "channel")])
    assert spec.requirements.run[:2] == ("typing_inspect >=1", "unheard")
    assert (spec.test.needs.conda, spec.test.commands) == (needs, needs)
    assert [line.partition("has no ")[2][:7] for line in warnings.splitlines()] == [
        "unheard",
        f"{lacking}, so"[:7],
    ]


def test_a_channel_that_cannot_be_read_does_not_stop_init(described, tmp_path):
    spec, warnings = described('dependencies = ["six"]', channels=[str(tmp_path / "gone")])
    assert spec.requirements.run == ("six",) and "names are not checked" in warnings


def test_a_crate_gives_the_module_and_a_helper_of_setup_py_the_libraries(described):
    files = {
        "Cargo.toml": '[lib]\nname = "fast"\n[dependencies]\npyo3 = "0.27"',
        "setup_build.py": "SETTINGS = {'libraries' : ['hdf5', 'hdf5_hl']}",
    }
    spec, _ = described(files=files, name="fast-py")
    assert (spec.test.imports, spec.requirements.host) == (("fast",), ("setuptools", "hdf5"))


def test_system_libraries_get_their_conda_names(described):
    setup = "libraries = ['lzo2', name]\nlibraries.append('yaml')\nlibraries += ['ws2_32', 'rare']"
    spec, warnings = described(files={"setup.py": setup})
    assert spec.requirements.host == ("setuptools", "lzo", "yaml")
    assert warnings.startswith("setup.py:3: if the build needs rare") and "\n" not in warnings


@pytest.mark.parametrize(("pyx", "languages"), [("", 1), ("# distutils: language = c++", 2)])
def test_cython_needs_a_cxx_compiler_only_when_it_says_so(described, pyx, languages):
    assert described(files={"a.pyx": pyx})[0].build.languages == ("c", "cxx")[:languages]


def test_the_homepage_and_the_bundled_licences_are_found(described):
    readme = "See https://github.com/them/faster and https://github.com/us/fast/actions."
    files = {"README.md": readme, "LICENSE": "", "licenses/zlib.txt": ""}
    about = described('license-files = ["LICENSE", "licenses/*"]', files)[0].about
    assert (about.homepage, about.maintainers) == ("https://github.com/us/fast", ())
    assert about.license_files == ("LICENSE", "licenses/zlib.txt")
