import pytest

from isaforge.audit.checks.level import Accepted
from isaforge.base.errors import InvalidInputError
from isaforge.levels.names import CONDA_FORGE_GATE
from isaforge.spec.matrix import Job, jobs_of, narrowed
from isaforge.spec.model import RUNNING_PYTHON, Cuda, Needs, SelectorSpec
from isaforge.spec.reader import KEYS, read_spec
from support.programs import DATA, ROOT, isaforge

LEAST = "name: a\nversion: 1.0\nsource: .\nbuild: {system: python}\n"


def read(tmp_path, text):
    (tmp_path / "spec.yaml").write_text(text)
    return read_spec(tmp_path / "spec.yaml")


def problems(tmp_path, text):
    with pytest.raises(InvalidInputError) as raised:
        read(tmp_path, text)
    return raised.value.problems


def test_a_spec_of_format_1_opens_with_its_numbers_as_written():
    spec = read_spec(DATA / "specs" / "schema-1.yaml")
    assert (spec.version, spec.pythons, spec.levels) == ("1.10", ("3.10", "3.12"), (1, 3, 4))
    assert (spec.cuda, spec.gate) == (Cuda("12.9", ("7.5", "8.6")), CONDA_FORGE_GATE)
    assert spec.build.environment == {"PORTABLE": "yes"}
    assert spec.requirements.run == ("numpy >=1.26",)
    assert spec.test.needs_at(1) == Needs(("pytest", "numpy <2.4"), ("pytest", "numpy<2"))
    assert spec.test.needs_at(3) == Needs(("pytest",), ("pytest",))
    assert spec.accept == (Accepted("called after a CPU check", "lib/libfast.so", "fast_*"),)


def test_what_is_left_out_has_a_default(tmp_path):
    spec = read(tmp_path, LEAST)
    assert (spec.source, spec.levels, spec.pythons) == (tmp_path, (1, 2, 3), (RUNNING_PYTHON,))
    assert not spec.test and spec.about.license is None


def test_a_dot_is_the_top_of_the_source(tmp_path):
    spec = read(tmp_path, LEAST.replace("python}", "make, directory: .}\ntest: {files: .}"))
    assert (spec.build.directory, spec.test.files) == (".", (".",))


def test_a_script_may_do_without_our_compilers(tmp_path):
    spec = read(tmp_path, LEAST.replace("system: python", "script: zig build, languages: []"))
    assert spec.build.languages == ()


def test_abi3_is_built_once_for_the_pythons_with_a_gil(tmp_path):
    text = LEAST.replace("python}", "python, abi3: Yes}") + "python: [3.12, 3.14t, 3.10]\nlevels: 3"
    spec = read(tmp_path, text)
    jobs = [job for job in jobs_of(spec) if job.kind == "wheel"]
    assert list(map(str, jobs)) == ["wheel-v3-py314t", "wheel-v3-py310"]
    assert [narrowed(spec, job).build.abi3 for job in jobs] == [False, True]


@pytest.mark.parametrize(("python", "cffi"), [("3.13", "cffi >=1"), ("3.14t", "cffi >=2")])
def test_a_job_gets_the_requirements_whose_markers_hold_for_it(tmp_path, python, cffi):
    listed = """
    - cffi>=1 ; python_version<'3.14'
    - cffi >=2; python_full_version >= "3.14.1"
    - colorama; sys_platform == "win32"
    """
    spec = read(tmp_path, f"{LEAST}requirements:\n  run:{listed}\ntest:\n  conda:{listed}")
    own = narrowed(spec, Job("conda", 1, python))
    assert own.requirements.run == own.test.needs.conda == (cffi,)


def test_a_selector_has_no_source(tmp_path):
    spec = read(tmp_path, "name: numpy\nselector:\n  version: <2.5\n")
    assert spec == SelectorSpec(tmp_path / "spec.yaml", "numpy", version="<2.5")


@pytest.mark.parametrize("command", ["generate", "build"])
def test_every_problem_is_told_at_once_and_nothing_is_written(tmp_path, command):
    (tmp_path / "spec.yaml").write_text(
        "name: a\nversion: 1\nsource: {path: gone}\nlevels:\n  - v2\n  - v5\n"
        "build:\n  system: cmkae\n  enviroment: {}\n"
    )
    told = isaforge(command, "spec.yaml", "-o", "out", cwd=tmp_path, status=2).stderr
    assert told.splitlines() == [
        f"error: spec.yaml:3: source.path: {tmp_path / 'gone'} does not exist",
        "  Next: give the path from the spec's folder",
        "error: spec.yaml:6: levels: unknown level 'v5'",
        "  Next: use v1, v2, v3 or v4",
        "error: spec.yaml:8: build.system: 'cmkae' is unknown",
        "  Next: did you mean cmake?",
        "error: spec.yaml:9: unknown key build.enviroment",
        "  Next: did you mean environment?",
    ]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("line", "message", "remedy"),
    [
        ("environment: {A: b}", "unknown key environment", "did you mean build.environment?"),
        ("zzz: 1", "unknown key zzz", "the keys here are"),
        ("python: [3]", "not a Python version", "3.12"),
        ("summary: [a, b]", "summary must be text", "quotes"),
        ("test: pytest", "test must be a mapping", "key: value"),
        ("test: {files: [../secret]}", "not inside the source", "from its top"),
        ("test: {files: ['**.py']}", "not a pattern", "stands alone"),
        ("test: {imports: ['a; b']}", "not a module", "import"),
        ("test: {v1: {pypi: [numpy 2]}}", "not a Python requirement", "pip"),
        ("license_files: [COPYING]", "COPYING is not in", "top of the source"),
        ("requirements: {run: ['a >=']}", "not a conda requirement", "numpy"),
        ("requirements: {run: ['{{ pin }}']}", "not a conda requirement", "numpy"),
        ("accept: [{file: a.so}]", "accept.reason is missing", "reason:"),
        ("accept: [{reason: why}]", "accept.file is missing", "file:"),
        ("cuda: {version: 12.9}", "cuda.capabilities is missing", "7.5"),
        ("homepage: https://me:secret@example.org", "password", "netrc"),
        ("python: [3.12t]", "not a Python version", "from 3.13 on"),
        ("python: []", "python is empty", "remove the key"),
        ("levels: []", "levels is empty", "remove the key"),
        ("channels: []", "channels is empty", "remove the key"),
        ("requirements: {run: ['a; py<3']}", "not an environment marker", "as for pip"),
        ("requirements: {run: ['a; extra==\"b\"']}", "cannot select on extra", "python_version"),
        ("requirements: {run: ['; os_name==\"nt\"']}", "not a conda requirement", "numpy"),
        ("benchmark: {files: spec.yaml}", "benchmark.commands is missing", "add it"),
        ("gate: ours", "'ours' is unknown", "conda-forge"),
        ("schema: 2\nnew_key: 1", "newer format", "upgrade"),
    ],
)
def test_one_fault_is_one_problem_with_its_line_and_remedy(tmp_path, line, message, remedy):
    (problem,) = problems(tmp_path, LEAST + line)
    assert problem.line == 5
    assert message in problem.message and remedy in problem.remedy


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("version", "verison", "unknown key verison"),
        ("build", "biuld", "unknown key biuld"),
        ("name: a", "name: $(reboot)", "not a package name"),
        ("1.0", "1.0-beta", "not a conda version"),
        ("source: .", "source: {url: 'https://example.org/a.zip'}", "source.sha256 is missing"),
        ("source: .", "source: https://example.org/a.zip", "a URL is not a path"),
        ("source: .", "source: ~draft", "does not exist"),
        ("python}", "cmake, args: -DA=1 -DB=2}", "one argument or several"),
        ("python}", "make, directory: spec.yaml}", "not a folder"),
        ("python}", "cmake, languages: []}", "build.languages is empty"),
        ("python}", "cmake, abi3: true}", "only for `system: python`"),
        ("python}", "python, abi3: 3.9}", "neither true nor false"),
        ("python}", "make, run_exports: '{{ pin_subpackage(a) }}'}", "a recipe's expression"),
        ("source: .", "source: {path: ., patches: [gone.patch]}", "does not exist"),
        ("source: .", "source: {path: ., patches: .}", "is not a file"),
        ("python}", "script}", "build.script is missing"),
        ("python}", "make, script: make}", "would not run"),
        ("python}", "make, environment: {A B: c}}", "not a variable's name"),
    ],
)
def test_a_wrong_required_value_is_not_also_called_missing(tmp_path, right, wrong, message):
    (problem,) = problems(tmp_path, LEAST.replace(right, wrong))
    assert message in problem.message


def test_an_empty_file_is_told_all_that_it_lacks(tmp_path):
    lacks = [problem.message.split()[0] for problem in problems(tmp_path, "")]
    assert lacks == ["name", "version", "source", "build.system"]


@pytest.mark.parametrize(
    ("written", "expression"),
    [
        ("Our own", "LicenseRef-Our-own"),
        ("mit or GPL-3.0", "MIT OR GPL-3.0-only"),
        ("LGPL-2.1+", "LGPL-2.1-or-later"),
        ("GPL-2.0-or-later", "GPL-2.0-or-later"),
        ("wxWindows", "LicenseRef-wxWindows"),
    ],
)
def test_a_licence_becomes_the_current_spdx_that_builders_insist_on(tmp_path, written, expression):
    assert read(tmp_path, f"{LEAST}license: {written}").about.license == expression


def test_the_manual_has_every_key():
    manual = (ROOT / "docs" / "spec.md").read_text(encoding="utf-8")
    names = [f"{section}.{key}".lstrip(".") for section in KEYS for key in KEYS[section].split()]
    assert [name for name in names if f"`{name}`" not in manual] == []
