"""The forms in which people show a crash. Each text is written anew in a real tool's format."""

import io

import pytest

from isaforge.diagnose.assembly import features_of_text
from isaforge.diagnose.explaining import explain_log
from support.programs import DATA, isaforge_json

SIGILL = "Program received signal SIGILL, Illegal instruction.\n"


def pasted(name):
    return (DATA / "pasted" / name).read_text(encoding="utf-8")


def diagnosis_of(text):
    (diagnosis,) = explain_log(io.BytesIO(text.encode()), "log").diagnoses
    return diagnosis


@pytest.mark.parametrize(
    ("text", "library", "features"),
    [
        (pasted("gdb-cxx-name.txt"), "_demo.so", "avx2"),
        (pasted("pi4-gdb.txt"), "libarm_compute-0a0a0a0a.so", ""),
        (pasted("fault-314.txt"), "nautywrap.cpython-314-x86_64-linux-gnu.so", ""),
        (pasted("eventlog-zh.txt"), "wreq.pyd", ""),
        (pasted("mac-crash.txt"), "libtensorflow_framework.1.dylib", ""),
        (
            f"{SIGILL}[Switching to Thread 0x7f (LWP 9)]\n0x00007f01 in ?? () from /l/libz.so.1\n"
            "(gdb) disassemble\n   0x7f00 <+0>:\tpush   rbp\n"
            "=> 0x7f01 <+1>:\tc4 e2 7d 18 00\tvbroadcastss ymm0,DWORD PTR [rax]\n",
            "libz.so.1",
            "avx",
        ),
        (
            "* thread #1, stop reason = EXC_BAD_INSTRUCTION (code=EXC_I386_INVOP, subcode=0x0)\n"
            "    frame #0: 0x0000000101 _fast.so`warm_up + 4\n_fast.so`warm_up:\n"
            "->  0x101 <+4>: shlxq  %rcx, %rax, %rax\n    0x106 <+9>: retq\n",
            "_fast.so",
            "bmi2",
        ),
        (
            "Signal: 4 (ILL)\nStack trace of thread 41:\n"
            "#0  0x00007f0001 warm_up (libfast.so.2 + 0x1a0)\n#1  0x00007f2 n/a (libc.so.6 + 0x2)",
            "libfast.so.2",
            "",
        ),
        (
            "#  SIGILL (0x4) at pc=0x00007f01, pid=7, tid=8\n#\n# Problematic frame:\n"
            "# C  [libfast.so+0x1a0]  warm_up+0x10\n",
            "libfast.so",
            "",
        ),
        (
            "Name der fehlerhaften Anwendung: python.exe, Version: 3.11.7150.1013\n"
            "Name des fehlerhaften Moduls: fast.dll, Version: 0.0.0.0\nAusnahmecode: 0xc000001d",
            "fast.dll",
            "",
        ),
        (
            "Fault Module Name:\t_fast.pyd\nFault Module Version:\t0.0.0.0\nCode:\tc000001d",
            "_fast.pyd",
            "",
        ),
        (
            "Exception thrown at 0x00007FFA0001 (fast.dll) in python.exe: 0xC000001D: Illegal "
            "Instruction.",
            "fast.dll",
            "",
        ),
        (
            "(1a0.2b0): Illegal instruction - code c000001d (first chance)\nfast!warm_up+0x4:\n"
            "00007ffa`00000004 c5f877          vzeroupper\n",
            "fast",
            "avx",
        ),
        ("Opened dynamic library cudart64_110.dll\nexit code -1073741795", None, ""),
    ],
)
def test_the_library_and_the_feature_are_named(text, library, features):
    diagnosis = diagnosis_of(text)
    assert diagnosis.details.get("library") == library
    assert diagnosis.features == set(features.split())


@pytest.mark.parametrize(
    ("text", "features"),
    [
        ("vpbroadcastd %xmm0,%ymm0", "avx2"),
        ("vpbroadcastd %eax,%ymm0", "avx512f avx512vl"),
        ("vbroadcastss %xmm0,%ymm0", "avx2"),
        ("vbroadcastss 0x10(%rip),%ymm0        # 0x7f00", "avx"),
        ("vpxor %xmm0,%xmm0,%xmm0", "avx"),
        ("vpxor ymm0,ymm0,ymm0", "avx2"),
        ("vmovups %zmm0,0x8(%rax,%rbx,4)", "avx512f"),
        ("vfmadd231ps %ymm1,%ymm2,%ymm0", "fma"),
        ("pinsrq $0x1,%rax,%xmm0", "sse4_1"),
        ("popcnt %rdi,%rax", "popcnt"),
        ("ud2", ""),
        ("(bad)", ""),
    ],
)
def test_a_debuggers_line_says_what_it_needs(text, features):
    assert features_of_text(text) == set(features.split())


@pytest.mark.parametrize(
    "text",
    [
        pasted("uv-signal.txt"),
        "process didn't exit successfully: `build` (signal: 4, SIGILL: illegal instruction)",
        "Child terminated with signal = 4",
        "rank 0 exited on signal 4",
        'type=ANOM_ABEND comm="python" sig=4 res=1',
    ],
)
def test_signal_4_is_sigill(text):
    assert isaforge_json("explain", "explain", input=text, status=1)["diagnoses"][0]["kind"] == (
        "illegal-instruction"
    )


@pytest.mark.parametrize(
    "text", ["killed by signal 41", "exited with signal 4.5 dB", "signal 4 bars"]
)
def test_another_number_is_not(text):
    assert not explain_log(io.BytesIO(text.encode()), "log").diagnoses


@pytest.mark.parametrize(
    "text",
    [
        pasted("pi4-gdb.txt"),
        pasted("pi4-lscpu.txt"),
        ">>> import numpy\nIllegal instruction\nLinux nano 4.9.253-tegra aarch64 GNU/Linux",
        "Code Type: ARM-64 (Native)\nException Type: EXC_BAD_INSTRUCTION (SIGILL)",
    ],
)
def test_an_arm_machine_gets_no_advice_for_x86(text):
    diagnosis = diagnosis_of(text)
    assert "from an Arm machine" in " ".join(diagnosis.cause)
    assert diagnosis.next_steps
    assert not [step for step in diagnosis.next_steps if "isaforge" in step or "x86" in step]


def test_a_report_that_shows_x86_too_is_not_taken_for_arms():
    text = f"It works here:\nArchitecture: aarch64\nNot here:\nArchitecture: x86_64\n{SIGILL}"
    assert "isaforge run" in diagnosis_of(text).next_steps[-1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (pasted("mac-crash.txt"), "isaforge audit --cpu host"),
        (pasted("mac-crash.txt").replace("(Native)", "(Translated)"), "Python for arm64"),
        ("Windows fatal exception: code 0xc000001d", "isaforge audit --cpu host"),
    ],
)
def test_advice_works_on_the_system_that_crashed(text, words):
    steps = " ".join(diagnosis_of(text).next_steps)
    assert words in steps
    assert "isaforge run" not in steps


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("show-runtime.txt", "x86-64-v2 CPU, which lacks AVX2, FMA, F16C"),
        ("conda-info.txt", "sandybridge"),
        ("model-only.txt", "hypervisor"),
    ],
)
def test_what_the_text_says_of_the_cpu_is_used(file, words):
    assert words in " ".join(diagnosis_of(pasted(file)).cause)
