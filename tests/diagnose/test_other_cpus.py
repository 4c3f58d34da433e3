"""Running as another CPU: what holds natively and under QEMU alike."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from isaforge.diagnose.running import run_command
from isaforge.isa.cpuid import BITS, usable_features
from isaforge.isa.parse import parse_cpu
from isaforge.isa.pasted import cpus_in
from isaforge.tracing.launch import Launch
from support.compile import compile_c
from support.methods import EVERY_METHOD, NATIVE_AND_QEMU
from support.programs import DATA, need

INSTRUCTIONS = {
    "sse3": "haddps %xmm0, %xmm1",
    "ssse3": "pshufb %xmm0, %xmm1",
    "sse4_1": "pmulld %xmm0, %xmm1",
    "sse4_2": "pcmpgtq %xmm0, %xmm1",
    "popcnt": "popcnt %eax, %eax",
    "cx16": "cmpxchg16b -24(%rsp)",
    "lahf_lm": "lahf",
    "avx": "vaddps %ymm0, %ymm1, %ymm2",
    "avx2": "vpaddd %ymm0, %ymm1, %ymm2",
    "fma": "vfmadd231ps %ymm0, %ymm1, %ymm2",
    "f16c": "vcvtph2ps %xmm0, %ymm1",
    "bmi1": "andn %eax, %eax, %eax",
    "bmi2": "mulx %eax, %eax, %ecx",
    "movbe": "movbe (%rsp), %eax",
    "aes": "aesenc %xmm0, %xmm1",
    "pclmulqdq": "pclmulqdq $0, %xmm0, %xmm1",
}
CELERON = str(DATA / "cpus" / "celeron-j1900.txt")
LEAVES = sorted({(0, 0), (0x80000000, 0), *(bit[:2] for bit in BITS.values())})


@pytest.fixture(scope="module")
def use(tmp_path_factory):
    """A program that runs an instruction of each feature that its arguments name."""
    functions = "".join(
        f'void {feature}(void) {{ __asm__ volatile("{instruction}"); }}\n'
        for feature, instruction in INSTRUCTIONS.items()
    )
    calls = "".join(f'if (!strcmp(*word, "{name}")) {name}();\n' for name in INSTRUCTIONS)
    source = f"""#include <string.h>
        {functions} int main(int count, char **word) {{ while (*++word) {{ {calls} }} }}"""
    return str(compile_c(tmp_path_factory.mktemp("use"), source, "-fno-inline", name="use"))


@NATIVE_AND_QEMU
def test_a_cpu_runs_the_instructions_that_it_has(method, use):
    assert method([use, *INSTRUCTIONS], "haswell").outcome == "passed"


@NATIVE_AND_QEMU
@pytest.mark.parametrize("feature", INSTRUCTIONS)
def test_an_instruction_faults_without_its_feature(method, use, feature):
    (crash,) = method([use, feature], f"haswell-{feature}").crashes
    assert (crash.missing, crash.symbol) == ({feature}, feature)


@pytest.fixture(scope="module")
def asker(tmp_path_factory):
    """A program that prints XCR0, and what CPUID answers for the leaves that name features."""
    leaves = ", ".join(f"{{{leaf}, {subleaf}}}" for leaf, subleaf in LEAVES)
    source = f"""#include <cpuid.h>
        #include <stdio.h>
        int main(void) {{
            unsigned leaves[][2] = {{{leaves}}}, a, b, c, d, state = 0;
            __cpuid(1, a, b, c, d);
            if (c & bit_OSXSAVE) __asm__ volatile("xgetbv" : "=a"(state), "=d"(d) : "c"(0));
            printf("%u\\n", state);
            for (int i = 0; i < {len(LEAVES)}; i++) {{
                __cpuid_count(leaves[i][0], leaves[i][1], a, b, c, d);
                printf("%u %u %u %u\\n", a, b, c, d);
            }}
        }}"""
    return compile_c(tmp_path_factory.mktemp("asker"), source, name="asker")


@EVERY_METHOD
@pytest.mark.parametrize("name", ["v1", "k10", "zen2", "v4", CELERON])
def test_cpuid_shows_the_cpus_features_and_no_others(method, asker, name):
    run = method([asker], name)
    (state,), *rows = ([*map(int, line.split())] for line in method.output.splitlines())
    answers = dict(zip(LEAVES, rows, strict=True))
    seen = usable_features(lambda *leaf: answers[leaf], state)
    assert seen == parse_cpu(name).features - run.unemulated


@NATIVE_AND_QEMU
@pytest.mark.parametrize("name", ["v1", "core2", "sandybridge", "zen2", "skylake_avx512"])
def test_a_child_reads_a_cpuinfo_that_matches(method, name):
    run = method(["sh", "-c", "cat /proc/cpuinfo | cat"], name)
    (seen,) = cpus_in(method.output)
    assert seen.features == parse_cpu(name).features - run.unemulated


@NATIVE_AND_QEMU
@pytest.mark.parametrize(
    "text",
    [
        "#!/bin/sh\nPROGRAM popcnt\n",
        "PROGRAM popcnt\n",
        "#!/usr/bin/env bash\nexec env -i PROGRAM popcnt\n",
        "#!PROGRAM popcnt\n",
        "#!/bin/sh\n(sleep 0.1; PROGRAM popcnt) &\n",
        f"#!{sys.executable} -IS\nimport subprocess\nsubprocess.run(['PROGRAM', 'popcnt'])\n",
        f"#!{sys.executable} -IS\nimport _thread, os, time\n"
        "_thread.start_new_thread(os.execv, ('PROGRAM', ['x', 'popcnt']))\ntime.sleep(60)\n",
    ],
    ids=["shell", "no #!", "shim", "interpreter", "background", "subprocess", "exec in a thread"],
)
def test_what_a_script_starts_is_held_to_the_cpu_too(method, tmp_path, use, text):
    script = tmp_path / "launcher"
    script.write_text(text.replace("PROGRAM", use))
    script.chmod(0o755)
    assert [crash.missing for crash in method([script], "core2").crashes] == [{"popcnt"}]
    assert method([script], "v2").outcome == "passed"


@NATIVE_AND_QEMU
def test_a_variable_that_names_the_real_cpu_is_left_out(method):
    env = {"BLIS_ARCH_TYPE": "skx", "KEPT": "1"}
    assert method.output_of(["env"], "v1", env=env) == "KEPT=1\n"


@NATIVE_AND_QEMU
def test_a_32_bit_program_is_never_called_passed(method, tmp_path):
    source = 'void _start(void) { __asm__("int $0x80" :: "a"(1), "b"(0)); }'
    program = compile_c(tmp_path, source, "-m32", "-nostdlib", "-static", name="old")
    try:
        subprocess.run([program], check=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this kernel runs no 32-bit programs")
    run = method([program], "v1")
    assert (run.status, run.outcome) == (0, "inconclusive")
    assert "not an x86-64 program" in run.escaped[0]


@pytest.mark.parametrize("emulate", [False, True])
def test_runs_in_several_threads_keep_to_their_own_processes(emulate):
    if emulate:
        need("qemu-x86_64")

    def run(status):
        command = ["sh", "-c", f"sleep 0.1; exit {status}"]
        return run_command(command, parse_cpu("v1"), Launch(seconds=120), emulate=emulate).status

    with subprocess.Popen(["sh", "-c", "exit 9"]) as bystander, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(4))) == [0, 1, 2, 3]
    assert bystander.returncode == 9


@pytest.mark.parametrize(("cpu", "emulate"), [(None, False), ("v1", False), ("v1", True)])
def test_a_command_that_overruns_is_killed_with_all_that_it_started(cpu, emulate):
    if emulate:
        need("qemu-x86_64")
    reader, writer = os.pipe()
    started = time.monotonic()
    command = ["sh", "-c", "sleep 100 & sleep 100"]
    launch = Launch(stdout=writer, seconds=0.5)
    run = run_command(command, cpu and parse_cpu(cpu), launch, emulate=emulate)
    os.close(writer)
    with os.fdopen(reader) as output:
        assert output.read() == ""
    assert time.monotonic() - started < 90
    assert (run.timed_out, run.outcome) == (True, "inconclusive")
