"""Reading the tools that show only some of a CPU's features, each in a form of its own.

A feature that a tool never mentions is assumed only if every CPU with the listed ones has it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from isaforge.isa.cpu import Cpu
from isaforge.isa.features import feature_named, level_features, level_named, usable
from isaforge.isa.names import archspec_names, described_cpu, level_cpu, named_cpu
from isaforge.isa.pasted.flag_words import without_noise
from isaforge.isa.pasted.machine import models_in

Answers = dict[str, bool]
"""Whether the CPU has each of the things that a report names."""

_COMES_WITH = {
    "ssse3": "cx16 lahf_lm",
    "sse4a": "cx16 lahf_lm popcnt lzcnt",
    "sse4_2": "popcnt",
    "aes": "pclmulqdq",
    "avx": "xsave",
    # AVX2 alone implies none of these: VirtualBox has shown it without them.
    "avx2 fma": "f16c bmi1 bmi2 lzcnt movbe",
    "avx512f": "avx512cd",
}
_GROUPS = {"avx512_skx": level_features(4)}

_NAME = r"[A-Za-z][\w.+-]*"
_YES = r"\*|true|1|\[enabled\]|yes|present|supported"
_NO = r"-|false|0|\[disabled\]|no|not present|not supported"
# Coreinfo; `gcc -Q --help=target`; `sysctl hw.optional`; NumPy's `__cpu_features__`; `cpuid`.
_TABLE_ROW = re.compile(
    rf"(?:^[ \t]{{0,40}}|[{{,]\s*)['\"]?(?:hw\.optional\.|-m(?=\S+\s+\[))?({_NAME})['\"]?"
    rf"(?:[ :][^=\n*\[,]{{0,45}}?=|:)?[ \t]+(?:({_YES})|{_NO})(?=[ \t]+\w|[ \t]*(?:$|[,}}]))",
    re.IGNORECASE | re.MULTILINE,
)
# CPU-Z, Speccy and AIDA64; inxi.
_LIST = re.compile(
    r"(?:Instructions?(?: sets?)?|Flags(?:-basic)?)[ \t:]+"
    r"((?:[\w.+()!-]+(?:,\s{0,40}|[ \t]+|\s*\n[ \t]{3,}(?=[a-z0-9]))?)+)",
    re.IGNORECASE,
)
_RUSTC = re.compile(r'target_feature="([\w.]+)"')
_NUMPY = re.compile(
    r"\b(baseline|found|not[ _]found)['\"]?\s*[:=]"
    r"((?:[\s\[\]'\",-]|\b[A-Z][A-Z\d_]+\b(?! ?\w*:))*)"
)
_GLIBC = re.compile(r"^[ \t]{0,40}x86-64-v([2-4])( \(supported)?", re.MULTILINE)
_ARCHSPEC = re.compile(r"__archspec\s*[= ]\s*1\s*[= ]\s*(\w+)")


def summarised_cpus(text: str, name: str) -> list[Cpu]:
    """The CPU that the most telling summary in a text describes, if there is one."""
    text = re.sub(r"(?m)^(?:> ?)+", "", without_noise(text))
    name = next((model for _, model in models_in(text)), name)
    for read in _READERS:
        for answers in read(text):
            return [_cpu(name, answers, text)]
    return _by_archspec(text) or _by_glibc(text)


def _table(text: str) -> Iterator[Answers]:
    answers: Answers = {}
    for row in _TABLE_ROW.finditer(text):
        # Of a feature that is listed for several CPUs, one `no` decides.
        answers[row[1].lower()] = bool(row[2]) and answers.get(row[1].lower(), True)
    if answers.get("sse2") and {"sse3", "pni/sse3", "ssse3", "supplementalsse3"} & answers.keys():
        yield answers


def _switches(text: str) -> Iterator[Answers]:
    """`gcc -march=native -v` turns every feature on or off, as no build's command line does."""
    answers = {name: not off for off, name in re.findall(r"\s-m(no-)?([\w.-]+)", text)}
    if answers.get("sse2") and {"sse4a", "xop", "fma4", "avx512f", "sahf"} <= answers.keys():
        yield answers


def _lists(text: str) -> Iterator[Answers]:
    lists = [re.findall(r"[\w.-]+", found.lower()) for found in _LIST.findall(text)]
    for words in [*lists, _RUSTC.findall(text)]:
        if {"sse", "sse2"} <= set(words) and {"sse3", "ssse3"} & set(words) and "fpu" not in words:
            # CPU-Z writes AVX512 (DQ, BW, VL).
            parts = [f"avx512{word}" for word in ["f", *words]] if "avx512" in words else []
            yield dict.fromkeys([*words, *parts], True)


def _numpy(text: str) -> Iterator[Answers]:
    answers = {
        word.lower(): not label.startswith("not")
        for label, words in _NUMPY.findall(text)
        for word in re.findall(r"\w+", words)
    }
    # A baseline with nothing after it says what the build needs, and not what the CPU has.
    if (answers.get("sse2") or answers.get("x86_v2")) and re.search(r"found['\"]?\s*[:=]", text):
        yield answers


_READERS: tuple[Callable[[str], Iterator[Answers]], ...] = (_table, _switches, _lists, _numpy)


def _cpu(name: str, answers: Answers, text: str) -> Cpu:
    listed = {feature for word, has in answers.items() if has for feature in _meant_by(word)}
    lacked = {feature_named(word) for word, has in answers.items() if not has}
    assumed = {
        feature
        for given, implied in _COMES_WITH.items()
        if listed.issuperset(given.split())
        for feature in implied.split()
    } - (listed | lacked)
    vendor = "GenuineIntel" if "Intel" in name else "AuthenticAMD" if "AMD" in name else "generic"
    virtual = bool(re.search(r"HYPERVISOR\s+\*|,HV>|QEMU Virtual|Common KVM", text))
    cpu = described_cpu(name, usable(listed | assumed), vendor, virtual=virtual)
    return replace(cpu, assumed=cpu.features & assumed)


def _meant_by(word: str) -> frozenset[str]:
    if level := re.fullmatch(r"x86_v([2-4])", word):
        return level_features(int(level[1]))
    return _GROUPS.get(word) or frozenset(filter(None, [feature_named(word)]))


def _by_archspec(text: str) -> list[Cpu]:
    # Before 23.9, conda called every CPU x86_64.
    names = set(_ARCHSPEC.findall(text)) & set(archspec_names()) - {"x86_64"}
    return [level_cpu(n) if (n := level_named(name)) else named_cpu(name) for name in sorted(names)]


def _by_glibc(text: str) -> list[Cpu]:
    """`ld.so --help` lists the levels above v1, and marks those that the CPU has."""
    rows = _GLIBC.findall(text)
    if {level for level, _ in rows} != set("234") or not re.search(r"hwcaps|\(supported", text):
        return []
    return [level_cpu(max((int(level) for level, has in rows if has), default=1))]
