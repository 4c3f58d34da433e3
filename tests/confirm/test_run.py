"""`isaforge audit --run`, on packages whose static verdict is open, or wrong."""

import shlex
import sys
import sysconfig

import pytest

from support.packages import compiled, library, pack_conda, pack_wheel
from support.programs import isaforge, isaforge_json, need, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it runs code as another CPU")

AVX2 = '__asm__ volatile("vpaddd %ymm0, %ymm0, %ymm0");'
OFFLINE = {"PIP_NO_INDEX": "1"}
# The audit takes a library among the tests to be unused.
LOADS_TEST_DATA = "import ctypes; ctypes.CDLL(__path__[0] + '/tests/libdemo.so')"


def module(name, on_import="", in_use="", before=""):
    source = f"""
    #include <Python.h>
    {before}
    static PyObject *work(PyObject *self, PyObject *none) {{ {in_use} Py_RETURN_NONE; }}
    static PyMethodDef methods[] = {{{{"work", work, METH_NOARGS}}, {{0}}}};
    static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "{name}", 0, -1, methods}};
    PyMODINIT_FUNC PyInit_{name}(void) {{ {on_import} return PyModule_Create(&module); }}
    """
    return compiled(source, "-I", sysconfig.get_path("include"))


def with_builds(folder, chooser):
    builds = {"p/core_sse2.so": module("core_sse2"), "p/core_avx2.so": module("core_avx2", AVX2)}
    return pack_wheel(folder, builds | {"p/__init__.py": chooser})


def audited(path, *options, status=0):
    arguments = ["audit", path, "--cpu", "nehalem", *options]
    return isaforge_json("audit", *arguments, status=status, env=OFFLINE)


@pytest.mark.parametrize(("build", "answer"), [("'sse2'", "yes"), ("'2xva'[::-1]", "no")])
def test_the_command_that_a_doubt_gives_settles_it(tmp_path, build, answer):
    wheel = with_builds(tmp_path, f"__import__('p.core_' + {build})")
    document = audited(wheel)
    assert document["artifacts"][0]["runs"] == "unsure"
    [doubt] = [each for each in document["findings"] if each["check"] == "doubt"]

    command = shlex.split(doubt["remedy"])[1:]
    document = isaforge_json("audit", *command, status=int(answer == "no"), env=OFFLINE)
    assert document["artifacts"][0]["runs"] == answer
    if answer == "no":
        evidence = document["findings"][0]["evidence"][0]
        assert (evidence["rule"], evidence["file"]) == ("observed", "p/core_avx2.so")


@pytest.mark.parametrize(
    ("chooser", "answer"),
    [
        ("if 'avx2' in open('/proc/cpuinfo').read():\n from . import core_avx2", "yes"),
        ("try:\n from . import core_avx2\nexcept ImportError:\n from . import core_sse2", "no"),
    ],
)
def test_a_chooser_that_can_be_read_leaves_no_doubt(tmp_path, chooser, answer):
    wheel, status = with_builds(tmp_path, chooser), int(answer == "no")
    assert audited(wheel, status=status)["artifacts"][0]["runs"] == answer


def test_a_clean_import_disproves_a_finding_about_loading_and_no_other(tmp_path):
    on_import = module("rare", f'if (getenv("RARE")) {AVX2}')
    wheels = [
        pack_wheel(tmp_path / "wheels", {"rare.so": on_import}, name="rare"),
        pack_wheel(tmp_path / "wheels", {"used.so": module("used", in_use=AVX2)}, name="used"),
    ]
    for options, answers in [((), ["no", "no"]), (("--run",), ["yes", "no"])]:
        document = audited(wheels[0].parent, *options, status=1)
        assert [each["runs"] for each in document["artifacts"]] == answers


def test_in_an_environment_a_crash_or_a_refusal_overrules_the_audit(tmp_path):
    refuses = "assert 'avx2' in open('/proc/cpuinfo').read(), 'too old'"
    starts = {"odd": LOADS_TEST_DATA, "picky": refuses, "broken": "import absent", "sound": ""}
    files = {"m.so": module("m"), "tests/libdemo.so": library(tmp_path, 3)}
    wheels = [
        pack_wheel(
            tmp_path,
            {f"{name}/{path}": data for path, data in (files | {"__init__.py": start}).items()},
            name=name,
        )
        for name, start in starts.items()
    ]
    root = tmp_path / "env"
    run(sys.executable, "-m", "venv", "--without-pip", root)
    run(need("uv"), "pip", "install", "--offline", "--no-cache", "--python", root, *wheels)
    assert audited(root)["ok"]

    document = audited(root, "--run", status=1)
    found = {
        a["name"]: (a["runs"], a["smoke_tests"][0]["outcome"])
        for a in document["artifacts"]
        if a["name"]
    }
    assert found == {
        "broken": ("yes", "broken"),
        "odd": ("no", "crashed"),
        "picky": ("no", "refused"),
        "sound": ("yes", "passed"),
    }
    assert "absent" in next(f["message"] for f in document["findings"] if f["check"] == "run")


def test_only_a_program_that_knows_a_harmless_option_is_started(tmp_path):
    def program(name, option):
        body = f'puts("{option}"); fopen("{tmp_path}/{name}.ran", "w");'
        mark = f"#include <stdio.h>\nint main() {{ {body} }}"
        run(need("gcc"), "-xc", "-", "-o", tmp_path / name, input=mark)
        return tmp_path / name

    programs = {"bin/polite": program("polite", "--version"), "bin/rude": program("rude", "")}
    package = pack_conda(tmp_path, programs)
    isaforge("audit", package, "--cpu", "nehalem")
    assert list(tmp_path.glob("*.ran")) == []
    shown = isaforge("audit", package, "--cpu", "nehalem", "--run").stdout
    assert [each.stem for each in tmp_path.glob("*.ran")] == ["polite"]
    assert "starting polite --version: passed" in shown


@pytest.mark.slow
def test_a_wheel_that_cannot_be_installed_here_keeps_its_verdict_with_a_warning(tmp_path):
    wheel = pack_wheel(tmp_path, {"m.so": module("m")}, tag="cp27-cp27mu-linux_x86_64")
    document = audited(wheel, "--run")
    assert document["artifacts"][0]["runs"] == "yes"
    assert any("pip cannot install it" in each["message"] for each in document["findings"])


def test_a_clean_import_does_not_clear_a_kernel_that_loading_only_picks(tmp_path):
    kernels = f"""
    __attribute__((noinline)) static void wide(void) {{ {AVX2} }}
    __attribute__((noinline)) static void plain(void) {{ __asm__ volatile("nop"); }}
    static void (*volatile kernel)(void);
    """
    pick = 'kernel = __builtin_cpu_supports("sse4.2") ? wide : plain;'
    wheel = pack_wheel(tmp_path, {"m.so": module("m", pick, "kernel();", kernels)})
    [artifact] = audited(wheel, "--run", status=1)["artifacts"]
    assert {each["outcome"] for each in artifact["smoke_tests"]} == {"passed"}
    assert (artifact["runs"], artifact["generations"]["core2"]) == ("no", "yes")
