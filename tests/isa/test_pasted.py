import json
import textwrap

import pytest
from hypothesis import given, settings, strategies as st

from isaforge.isa.features import level_features
from isaforge.isa.pasted import cpus_in
from support.programs import DATA

V2 = level_features(2)
BASE = (
    "fpu vme de pse tsc msr pae mce cx8 apic sep cmov pat clflush mmx fxsr sse sse2 syscall nx lm"
)
NEHALEM = f"{BASE} nopl pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm dtherm ida"
BULLDOZER = f"{BASE} pni ssse3 cx16 sse4_1 sse4_2 popcnt xsave avx lahf_lm svm abm xop fma4 arat"
HASWELL = f"{BASE} pni ssse3 fma cx16 sse4_1 sse4_2 movbe popcnt xsave avx f16c lahf_lm abm bmi1 \
avx2 smep bmi2 erms"


def features_in(text):
    (cpu,) = cpus_in(text)
    return cpu.features


@pytest.mark.parametrize(
    ("file", "beyond_v2", "archspec"),
    [
        ("celeron-j1900.txt", "movbe pclmulqdq rdrand rdtscp", "nehalem"),
        ("core-i7-960.txt", "rdtscp", "nehalem"),
        ("xeon-e7-8837.txt", "aes pclmulqdq rdtscp", "westmere"),
    ],
)
def test_reports_as_people_paste_them(file, beyond_v2, archspec):
    (cpu,) = cpus_in((DATA / "cpus" / file).read_text())
    assert cpu.features == V2 | set(beyond_v2.split())
    assert cpu.archspec == archspec


def test_the_model_name_is_read_where_line_breaks_are_lost():
    (cpu,) = cpus_in((DATA / "cpus" / "xeon-e7-8837.txt").read_text())
    assert cpu.name == "Intel(R) Xeon(R) CPU E7- 8837 @ 2.67GHz"


def test_the_model_name_decides_nothing():
    (cpu,) = cpus_in(f"model name : Intel Core Processor (Haswell, AVX2)\nflags : {NEHALEM}\n")
    assert cpu.features == V2


@pytest.mark.parametrize(
    "text",
    [
        f"flags : {NEHALEM}\n\nSo there is no avx",
        f"flags : {NEHALEM}\navx is missing, and avx2 too",
        f"flags : {NEHALEM} but no avx avx2 fma",
        f"flags : {NEHALEM}\n$ grep avx /proc/cpuinfo",
        f"flags : {NEHALEM}\nerror: AVX2 FMA",
        f"it lacks avx {NEHALEM}",
        f"compiled to use: AVX AVX2 FMA\n{NEHALEM}",
        f"flags : {NEHALEM} bugs : avx",
    ],
)
def test_a_feature_named_in_prose_is_not_a_feature(text):
    assert features_in(text) == V2


@pytest.mark.parametrize("flags", [NEHALEM, BULLDOZER, HASWELL])
@pytest.mark.parametrize("margin", ["", "> ", "        ", "# "])
def test_wrapping_inside_words_changes_nothing(flags, margin):
    for width in range(20, 90):
        lines = [flags[start : start + width] for start in range(0, len(flags), width)]
        text = "Flags: " + f"\n{margin}".join(lines)
        assert features_in(text) == features_in(flags), width


@pytest.mark.parametrize(
    "retyped",
    [
        str.upper,
        lambda flags: "\n".join(sorted(flags.split())),
        lambda flags: json.dumps({"flags": sorted(flags.split())}, indent=2),
        lambda flags: "".join(textwrap.wrap(flags, 50)),
        lambda flags: flags.replace(" ", "\u00a0"),
        lambda flags: flags.replace("_", "\\_"),
        lambda flags: flags.replace("avx", "\x1b[01;31m\x1b[Kavx\x1b[m\x1b[K"),
        lambda flags: f"```\n{flags}\n```",
        lambda flags: flags.replace("popcnt", "popcnt newflag other_new_flag"),
    ],
)
def test_other_spellings_of_one_list(retyped):
    assert features_in(retyped(HASWELL)) == level_features(3) | {"xsave"}


def test_sysctl_gives_one_cpu_in_three_lists():
    (cpu,) = cpus_in(
        "machdep.cpu.extfeatures: SYSCALL XD EM64T LAHF LZCNT\n"
        "machdep.cpu.brand_string: Intel(R) Core(TM) i5-4258U CPU @ 2.40GHz\n"
        "machdep.cpu.features: FPU VME DE PSE TSC CX8 CMOV CLFSH MMX FXSR SSE SSE2 HTT SSE3 DSCPL"
        " SSSE3 FMA CX16 SSE4.1 SSE4.2 MOVBE POPCNT XSAVE OSXSAVE AVX1.0 F16C\n"
        "machdep.cpu.leaf7_features: BMI1 AVX2 SMEP BMI2 ERMS\n"
        "machdep.cpu.xsave.extended_state: 7 832 832 0\n"
    )
    assert (cpu.name, cpu.level) == ("Intel(R) Core(TM) i5-4258U CPU @ 2.40GHz", 3)


def test_several_machines_in_one_text_stay_apart():
    text = f"node1: flags : {HASWELL}\nnode2: flags : {NEHALEM}\n{HASWELL}\n{NEHALEM}"
    assert [cpu.level for cpu in cpus_in(text)] == [3, 2]


def test_avx2_is_unusable_where_a_hypervisor_hides_avx():
    (cpu,) = cpus_in(HASWELL.replace(" avx ", " hypervisor "))
    assert not cpu.features & {"avx2", "fma", "f16c"}
    assert cpu.may_hide_features


@pytest.mark.parametrize(
    "text",
    ["Features : fp asimd evtstrm aes pmull sha1 sha2 crc32", NEHALEM.replace(" lm ", " "), "avx2"],
    ids=["arm", "32-bit", "one word"],
)
def test_other_text_describes_no_cpu(text):
    assert cpus_in(text) == []


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(), st.text())
def test_no_text_around_a_list_adds_a_feature(before, after):
    for cpu in cpus_in(f"{before}\nflags: {NEHALEM}\nbugs: {after}"):
        assert cpu.features == V2
