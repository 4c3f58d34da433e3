"""Checks of many shapes, right and wrong, whose verdicts are held against emulated CPUs."""

import re
import signal
import sys
import sysconfig
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import pytest
from isal import isal_zlib

from isaforge.audit.analysis.binary import audit_binary, guards_of
from isaforge.audit.analysis.evaluation.processors import Processors, processor_with
from isaforge.audit.analysis.exposure import Exposure
from isaforge.audit.analysis.program import Program
from isaforge.audit.analysis.rules.case import Case
from isaforge.audit.checks.runs import runs_on
from isaforge.audit.paths import audit_artifact
from isaforge.binary.formats import read_image
from isaforge.isa.names import named_cpu
from isaforge.isa.parse import parse_cpu
from support.compile import compile_c
from support.programs import DATA, HASWELL, emulated, pypi_wheel

FAULTS, SHAPES = DATA / "guards" / "faults", DATA / "guards" / "shapes"
MODELS = {
    "core2": "core2duo",
    "nehalem": "Nehalem",
    "sandybridge": "SandyBridge",
    "haswell": HASWELL,
}
CRASHES = {
    "RIGHT": set(),
    "ASKS_FOR_LESS": {"sandybridge"},
    "INVERTED": {"core2", "nehalem", "sandybridge"},
}
DRIVER = """
#include <dlfcn.h>
int main(int count, char **words) {
    ((int (*)(void))dlsym(dlopen(words[1], RTLD_NOW), "entry"))();
    return 0;
}
"""
COMPILERS = {".c": {}, ".cpp": {"gcc": "g++", "clang": "clang++"}, ".rs": {"gcc": "rustc"}}
# In some builds of these shapes the audit loses the answer, and so does not find a mistake.
# It must still pass them when they are right.
HARD = {"cpuinfo", "first_that_fits", "in_a_loop", "thread_local", "virtual_method"}
each_shape = pytest.mark.parametrize(
    "shape", sorted(SHAPES.glob("*.c*")), ids=lambda path: path.stem
)


def build(folder, source, *flags, compiler="gcc", name=None):
    includes = [] if source.suffix == ".rs" else [f"-I{source.parent}"]
    compiler = COMPILERS[source.suffix].get(compiler, compiler)
    name = name or f"{source.stem}.so"
    return compile_c(folder, source.read_text(), *includes, *flags, name=name, compiler=compiler)


def refused(library):
    audit = audit_artifact(library, cache=False)
    verdicts = {cpu: runs_on(audit, named_cpu(cpu)) for cpu in MODELS}
    assert "unsure" not in verdicts.values()
    return {cpu for cpu, verdict in verdicts.items() if verdict == "no"}


def crashes(*command, cwd):
    ends = {cpu: emulated(model, *command, status=None, cwd=cwd) for cpu, model in MODELS.items()}
    assert {each.returncode for each in ends.values()} <= {0, -signal.SIGILL}
    return {cpu for cpu, end in ends.items() if end.returncode}


def alarms_on_a_lying_cpu(data):
    """Whether a CPU with Haswell's CPUID and a Core 2's instructions is seen to crash.

    An evaluation that loses the answer finds no feature and no fault, and so looks like success.
    """
    liar = replace(
        processor_with(named_cpu("haswell").features), features=named_cpu("core2").features
    )
    processors, program = Processors([liar]), Program(read_image(data))
    found = Case(Exposure(guards_of(program, processors, program.features))).misdirections
    return any(liar in processors.among(found.lanes(feature)) for feature in found.faults)


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return compile_c(tmp_path_factory.mktemp("driver"), DRIVER, "-ldl", name="driver")


@pytest.mark.parametrize("source", sorted(FAULTS.glob("*.*")), ids=lambda path: path.stem)
def test_a_fault_from_a_published_package(tmp_path, driver, source):
    header = dict(re.findall(r"^// (flags|with): (.*)", source.read_text(), re.MULTILINE))
    flags = [] if source.suffix == ".rs" else ["-O3", "-I", sysconfig.get_path("include")]
    flags += header.get("flags", "").split()
    if "with" in header:
        flags.append(build(tmp_path, FAULTS / "parts" / header["with"], name="part.o"))
    library = build(tmp_path, source, *flags)
    command = [driver, library]
    if "PyInit" in source.read_text():
        code = f"import {source.stem} as module; module.entry(bytes(4096))"
        command = [Path(sys.executable).resolve(), "-S", "-c", code]
    assert refused(library) == crashes(*command, cwd=tmp_path)


def check_shape(folder, shape, compiler, level, driver=None):
    is_hard = shape.stem in (HARD if (compiler, level) != ("gcc", "-O2") else {"cpuinfo"})
    for mistake, expected in CRASHES.items():
        library = build(folder, shape, level, f"-D{mistake}", compiler=compiler)
        if driver and shape.stem != "cpuinfo":  # QEMU shows the host's file
            assert crashes(driver, library, cwd=folder) == expected, mistake
        assert refused(library) in ([expected, set()] if is_hard else [expected]), mistake
        if mistake == "RIGHT" and not is_hard:
            assert alarms_on_a_lying_cpu(library.read_bytes())


@each_shape
def test_a_check_is_evaluated(tmp_path, shape):
    check_shape(tmp_path, shape, "gcc", "-O2")


@pytest.mark.slow
@each_shape
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-O3", "-Os"])
def test_a_check_is_evaluated_however_it_is_compiled(tmp_path, driver, shape, compiler, level):
    check_shape(tmp_path, shape, compiler, level, driver)


@pytest.mark.parametrize("mistake", CRASHES)
@pytest.mark.parametrize("shape", ["builtin", "argument", "default_then_better"])
def test_a_check_in_a_dll_is_evaluated(tmp_path, shape, mistake):
    compiler = "x86_64-w64-mingw32-gcc"
    library = build(
        tmp_path, SHAPES / f"{shape}.c", f"-D{mistake}", compiler=compiler, name="a.dll"
    )
    assert refused(library) == CRASHES[mistake]


def test_a_lying_cpu_raises_an_alarm_in_a_real_library():
    assert alarms_on_a_lying_cpu(Path(isal_zlib.__file__).read_bytes())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "version"),
    [("pynacl", "1.6.2"), ("zlib-ng", "1.1.0"), ("stringzilla", "5.3.2"), ("pillow", "13.0.0")],
)
def test_a_lying_cpu_raises_an_alarm_in_a_published_wheel(name, version):
    with ZipFile(pypi_wheel(name, version)) as wheel:
        libraries = (wheel.read(each) for each in wheel.namelist() if ".so" in each)
        assert any(map(alarms_on_a_lying_cpu, libraries))


def test_a_hazard_strikes_cpus_that_were_not_evaluated(tmp_path):
    (hazard,) = audit_binary(build(tmp_path, FAULTS / "crashes_in_between.c").read_bytes()).hazards
    assert (hazard.evidence.rule, hazard.evidence.call_path) == ("misdirected", ("entry", "fast"))
    struck = {cpu: hazard.strikes(parse_cpu(cpu).features) for cpu in ("v2", "v2+aes", "v3+aes")}
    assert struck == {"v2": False, "v2+aes": True, "v3+aes": False}


def test_an_unusual_cpu_is_evaluated_when_it_is_given(tmp_path):
    source = """
        __attribute__((noinline, target("bmi2"))) static long fast(long a, int n) { return a << n; }
        long shift(long a, int n) { return __builtin_cpu_supports("avx2") ? fast(a, n) : a << n; }
    """
    library, cpu = compile_c(tmp_path, source).read_bytes(), parse_cpu("sandybridge+avx2")
    assert audit_binary(library).hazards == ()
    (hazard,) = audit_binary(library, cpus=[cpu]).hazards
    assert hazard.strikes(cpu.features)


@pytest.mark.parametrize("mistake", CRASHES)
@pytest.mark.parametrize("asking", ["level()", "known"])
def test_an_answer_passes_from_one_library_to_another(tmp_path, asking, mistake):
    header = f'#include "{SHAPES / "shape.h"}"\n'
    teller = """
        int known;
        int level(void) { return ask(); }
        __attribute__((constructor)) static void set_up(void) { known = ask(); }
    """
    user = f"""
        extern int known, level(void);
        ENTRY {{ return GO({asking} & BIT) ? wide(count) : plain(count); }}
    """
    answers = audit_binary(compile_c(tmp_path, header + teller).read_bytes()).linkage.reports
    assert {each.symbol for each in answers} == {"known", "level"}
    library = compile_c(tmp_path, header + user, f"-D{mistake}").read_bytes()
    audit = audit_binary(library, answers=answers)
    cpus = {name: named_cpu(name) for name in MODELS}
    struck = {name for name in cpus for each in audit.hazards if each.strikes(cpus[name].features)}
    assert struck | {name for name in cpus if cpus[name].lacks(audit.requires)} == CRASHES[mistake]
