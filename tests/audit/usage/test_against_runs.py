"""Real libraries that call each other: each verdict is held against an emulated run."""

import signal

import pytest

from isaforge import parse_cpu
from isaforge.audit.scan import passes, processes
from isaforge.audit.verdicts import judge
from support.packages import library, pack_conda
from support.programs import HASWELL, emulated, need, run

MODELS = {"nehalem": "Nehalem", "haswell": HASWELL}
WIDE = '__asm__ volatile("vpaddd %ymm0, %ymm0, %ymm0");'
KERNELS = f"""
float plain(float x) {{ return x * x + 1; }}
__attribute__((target("avx2"), noinline)) float wide(float x) {{ {WIDE} return x; }}
"""


def build(folder, name, source, *flags):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    flags += ("-shared", "-fPIC") if name.startswith("lib/") else ("-Wl,-rpath,$ORIGIN/../lib",)
    run(need("gcc"), "-O2", "-xc", "-", "-o", path, "-L", folder / "lib", *flags, input=source)
    return {name: path}


def assert_agrees(folder, packages, expected):
    cpus = list(map(parse_cpu, MODELS))
    environment = {"LD_LIBRARY_PATH": folder / "lib"}
    runs = [
        emulated(each, folder / "bin/app", status=None, env=environment) for each in MODELS.values()
    ]
    assert [{0: "yes", -signal.SIGILL: "no"}[each.returncode] for each in runs] == expected
    results = judge(packages, cpus)
    assert [each.runs for each in results[0].verdicts] == expected
    assert {each.runs for each in results[1:]} <= {"yes"}
    return results[0].verdicts[0]


@pytest.mark.parametrize(("called", "on_nehalem"), [("plain", "yes"), ("wide", "no")])
def test_a_kernel_counts_if_another_package_calls_it(tmp_path, called, on_nehalem):
    kernels = build(tmp_path, "lib/libkernels.so", KERNELS)
    main = f"float {called}(float); int main() {{ {called}(1); }}"
    app = build(tmp_path, "bin/app", main, "-lkernels")
    packages = [
        pack_conda(tmp_path, kernels, name="kernels"),
        pack_conda(tmp_path, app, name="app"),
    ]
    verdict = assert_agrees(tmp_path, packages, [on_nehalem, "yes"])
    assert bool(verdict.if_used) == (on_nehalem == "yes")


@pytest.mark.parametrize(("asked", "on_nehalem"), [("avx2", "yes"), ("sse4.2", "no")])
def test_an_answer_passes_from_one_library_to_another(tmp_path, asked, on_nehalem):
    ask = f'int is_modern(void) {{ return __builtin_cpu_supports("{asked}") != 0; }}'
    choose = KERNELS.replace("float wide", "static float wide")
    choose += "int is_modern(void); float sum(float x) { return is_modern() ? wide(x) : plain(x); }"
    files = build(tmp_path, "lib/libask.so", ask)
    files |= build(tmp_path, "lib/libcodec.so", choose, "-lask")
    main = "float sum(float); int main() { sum(1); }"
    files |= build(tmp_path, "bin/app", main, "-lcodec", f"-Wl,-rpath-link,{tmp_path}/lib")
    assert_agrees(tmp_path, [pack_conda(tmp_path, files)], [on_nehalem, "yes"])


@pytest.mark.parametrize(("modest", "analysed", "answer"), [(1, 1, "yes"), (3, 2, "no")])
def test_for_given_cpus_a_large_build_is_read_only_if_the_verdict_may_need_it(
    tmp_path, monkeypatch, modest, analysed, answer
):
    monkeypatch.setattr(passes, "_WORTH_SKIPPING", 0)
    calls, audit_binary = [], processes.audit_binary
    monkeypatch.setattr(
        processes,
        "audit_binary",
        lambda data, **more: calls.append(1) or audit_binary(data, **more),
    )
    files = {
        "lib/libm_def.so": library(tmp_path, modest).read_bytes(),
        "lib/libm_avx512.so": library(tmp_path, 4).read_bytes(),
        "bin/launch": "#!/bin/sh\ngrep avx512 /proc/cpuinfo",
    }
    [result] = judge([pack_conda(tmp_path, files)], [parse_cpu("nehalem")])
    assert (result.runs, len(calls)) == (answer, analysed)
