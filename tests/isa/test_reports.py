"""The forms in which people show a CPU. Each text is written anew in a real tool's format."""

import re

import pytest

from isaforge import IsaforgeError, parse_cpu
from isaforge.isa.features import level_features
from isaforge.isa.pasted import cpus_in
from support.programs import DATA, isaforge, isaforge_json, need, run

V2, V3, V4 = map(level_features, (2, 3, 4))
SANDY = V2 | {"avx"}
IVY = SANDY | {"f16c"}
LINUX = (DATA / "pasted" / "cpuinfo-backtick.txt").read_text().replace("`", "")
MAC = "machdep.cpu.features: FPU VME DE TSC CX8 CMOV CLFSH MMX FXSR SSE SSE2 HTT SSE3 SSSE3 CX16"

REPORTS = {
    "Speccy": (
        "Instructions\tMMX, SSE, SSE2, SSE3, SSSE3, SSE4.1, SSE4.2, Intel 64, AVX, AVX2, FMA3",
        V3,
    ),
    "CPU-Z, AMD": ("Instructions sets\tMMX (+), 3DNow! (+), SSE, SSE2, SSE3, SSE4A, x86-64", None),
    "CPU-Z, AVX-512": (
        "Instructions sets  MMX, SSE, SSE2, SSE3, SSSE3, SSE4.1, SSE4.2, EM64T, AES, AVX, AVX2, "
        "AVX512 (DQ, BW, VL, CD, VNNI), FMA3, SHA",
        V4,
    ),
    "inxi": (
        "  Flags: avx avx2 ht lm nx pae sse sse2 sse3 sse4_1\n    sse4_2 ssse3 vmx",
        SANDY | {"avx2"},
    ),
    "NumPy 2.4": ("{'baseline': ['X86_V2'], 'found': ['X86_V3'],\n 'not_found': ['X86_V4']}", V3),
    "NumPy, nothing found": ("{'baseline': ['X86_V2'], 'found': [], 'not_found': ['X86_V3']}", V2),
    "NumPy 1.22": (
        "Supported SIMD extensions in this NumPy install:\n    baseline = SSE,SSE2,SSE3\n"
        "    found = SSSE3,SSE41,POPCNT,SSE42\n    not found = AVX,F16C,FMA3,AVX2",
        V2,
    ),
    "NumPy as YAML": (
        "SIMD Extensions:\n  baseline:\n  - SSE\n  - SSE2\n  - SSE3\n  found:\n  - SSSE3\n"
        "  - SSE41\n  - POPCNT\n  - SSE42\n  - AVX\n  not found:\n  - F16C\n  - AVX2\n",
        SANDY,
    ),
    "NumPy's table": (
        "{'MMX': True, 'SSE': True, 'SSE2': True, 'SSE3': True, 'SSSE3': True, 'SSE41': True, "
        "'POPCNT': True, 'SSE42': True, 'AVX': False, 'AVX2': False}",
        V2,
    ),
    "numba": (
        "CPU Features      : 64bit aes avx cmov crc32 cx16 cx8 fxsr mmx\n"
        "                    pclmul popcnt sahf sse sse2 sse3 sse4.1 sse4.2 ssse3 xsave xsaveopt",
        SANDY,
    ),
    "micromamba": ("virtual packages : __unix=0=0\n   __archspec=1=x86_64_v3", V3),
    "sysctl, first list": (f"{MAC} SSE4.1 SSE4.2 POPCNT AES XSAVE AVX1.0 RDRAND F16C", IVY),
    "sysctl, Haswell": (f"{MAC} FMA SSE4.1 SSE4.2 MOVBE POPCNT XSAVE AVX1.0 F16C", V3),
    "sysctl hw.optional": (
        "".join(
            f"hw.optional.{name}: {int(name not in ('avx2_0', 'fma'))}\n"
            for name in "sse sse2 sse3 supplementalsse3 sse4_1 sse4_2 avx1_0 avx2_0 fma".split()  # noqa: SIM905
        ),
        SANDY,
    ),
    "FreeBSD": (
        "  Features=0xbfebfbff<FPU,VME,DE,TSC,CX8,CMOV,CLFLUSH,MMX,FXSR,SSE,SSE2,HTT>\n"
        "  Features2=0x9ee3bd<SSE3,DTES64,MON,SSSE3,CX16,xTPR,PDCM,DCA,SSE4.1,SSE4.2,POPCNT>\n"
        "  AMD Features=0x28100800<SYSCALL,NX,RDTSCP,LM>\n  AMD Features2=0x1<LAHF>",
        V2,
    ),
    "lshw": (
        "capabilities: fpu fpu_exception wp vme de cx8 cmov mmx fxsr sse sse2 nx x86-64 "
        "constant_tsc pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm dtherm cpufreq",
        V2,
    ),
}


def levelled(cpu):
    return cpu.features & V4


@pytest.mark.parametrize(
    ("file", "features"),
    [
        ("cpuinfo-backtick.txt", IVY),
        ("coreinfo.txt", SANDY),
        ("cpu-z.txt", SANDY),
        ("pycpuinfo-cli.txt", V3),
        ("show-runtime.txt", SANDY),
        ("conda-info.txt", SANDY),
    ],
)
def test_a_pasted_report(file, features):
    cpu = parse_cpu(str(DATA / "pasted" / file))
    assert levelled(cpu) == features
    assert ("aes" in cpu.features) == (file != "show-runtime.txt")
    assert "3dnow" not in cpu.features


@pytest.mark.parametrize("tool", REPORTS)
@pytest.mark.parametrize("margin", ["", "> "])
def test_another_tools_report(tool, margin):
    text, features = REPORTS[tool]
    (cpu,) = cpus_in(re.sub("(?m)^", margin, f"It dies, with no AVX2.\n\n{text}\n\nAny AVX512F?"))
    assert levelled(cpu) == (features or {"sse3", "popcnt", "lzcnt", "cx16", "lahf_lm"})


@pytest.mark.parametrize(
    "command",
    [
        ["gcc", "-march=native", "-Q", "--help=target"],
        ["gcc", "-march=native", "-E", "-v", "-x", "c", "/dev/null"],
        ["rustc", "--print", "cfg", "-C", "target-cpu=native"],
        ["/lib64/ld-linux-x86-64.so.2", "--help"],
        ["lscpu", "--json"],
    ],
    ids=["gcc -Q", "gcc -v", "rustc", "ld.so", "lscpu --json"],
)
def test_what_a_real_tool_says_of_this_machine(command):

    report = run(need(command[0]), *command[1:])
    (cpu,) = cpus_in(report.stdout + report.stderr)
    assert cpu.level == parse_cpu("host").level


@pytest.mark.parametrize(
    "marked",
    ["`avx`", "**avx**", "_avx_", "<b>avx</b>", "[avx]", ">>avx<<", "avx (!)", "avx <--", "avx;"],
)
def test_a_flag_that_is_pointed_at_does_not_end_the_list(marked):
    (cpu,) = cpus_in(LINUX.replace("avx", marked))
    assert levelled(cpu) == IVY


@pytest.mark.parametrize(
    "text",
    [
        "virtual packages : __archspec=1=x86_64",
        "gcc -O2 -msse2 -mavx2 -mno-avx512f -c a.c",
        "system_info: n_threads = 4 | AVX = 1 | AVX2 = 1 | FMA = 1 | SSE3 = 1 | SSSE3 = 1 |",
        "NumPy was built with baseline optimizations: (SSE SSE2 SSE3)",
        "It needs these flags: avx avx2 fma",
        "Build it for x86-64-v2\nx86-64-v3\nx86-64-v4",
    ],
)
def test_what_a_build_needs_is_not_what_a_cpu_has(text):
    assert cpus_in(text) == []


def test_what_was_assumed_is_said():
    (cpu,) = isaforge_json("cpu", "cpu", DATA / "pasted" / "cpu-z.txt")["cpus"]
    assert {"popcnt", "cx16", "lahf_lm"} <= set(cpu["assumed"])
    assert "assumed" in isaforge("cpu", DATA / "pasted" / "cpu-z.txt").stdout


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ((DATA / "pasted" / "model-only.txt").read_text(), "hypervisor"),
        ("Name\nIntel(R) Celeron(R) CPU  J1900  @ 1.99GHz\n", "J1900.*hypervisor"),
        ("Processor Name: Quad-Core Intel Core i5", "hypervisor"),
        ((DATA / "pasted" / "pi4-lscpu.txt").read_text(), r"an Arm CPU \(Cortex-A72\)"),
        ("Features\t: fp asimd evtstrm crc32\nCPU implementer\t: 0x41", "an Arm CPU"),
        ("machdep.cpu.brand_string: Apple M2", r"an Arm CPU \(Apple M2\)"),
        ("platform : osx-arm64\n__archspec=1=m1", "an Arm CPU"),
        (LINUX.partition("xsave")[0] + "...", "cut short"),
    ],
)
def test_a_report_without_all_flags_says_why_it_is_not_enough(tmp_path, text, words):
    (tmp_path / "cpu.txt").write_text(text)
    with pytest.raises(IsaforgeError, match=words) as refusal:
        parse_cpu(str(tmp_path / "cpu.txt"))
    assert ("lscpu" in refusal.value.remedy) == ("Arm" not in words)


@pytest.mark.parametrize("name", ["cpu-z.txt", "coreinfo.txt", "conda-info.txt"])
def test_a_report_that_was_copied_with_no_break_spaces(name):
    text = (DATA / "pasted" / name).read_text()
    assert cpus_in(text.replace(" ", "\N{NO-BREAK SPACE}")) == cpus_in(text) != []
