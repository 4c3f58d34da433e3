"""CPUs from whole lists of flags: those of `/proc/cpuinfo`, `lscpu`, `sysctl` and py-cpuinfo.

Such text arrives wrapped, quoted, behind a prompt, with line breaks lost and words run together.
A word counts only inside a list of flags: the `avx` of "my CPU has no avx" is not a feature.
"""

from __future__ import annotations

import re
from dataclasses import replace

from isaforge.isa.cpu import Cpu
from isaforge.isa.features import feature_named, level_features, usable
from isaforge.isa.names import described_cpu
from isaforge.isa.pasted.flag_words import flag_lists
from isaforge.isa.pasted.machine import models_in

_VENDOR = re.compile("GenuineIntel|AuthenticAMD|HygonGenuine|CentaurHauls")
# Flags that give the maker away where only the flags were pasted.
_VENDOR_FLAGS = {
    "GenuineIntel": {"pebs", "bts", "dtes64", "ds_cpl", "vmx", "xtpr", "dscpl"},
    "AuthenticAMD": {"svm", "sse4a", "mmxext", "fxsr_opt", "cr8_legacy"},
}


def listed_cpus(text: str, name: str) -> list[Cpu]:
    models = models_in(text)
    vendors = [(match.start(), match[0]) for match in _VENDOR.finditer(text)]
    cpus = (
        _cpu(flags.words, _nearest(models, flags.start) or name, _nearest(vendors, flags.start))
        for flags in flag_lists(text)
        if not _is_32_bit(flags.words, text) and not _is_cut_short(flags.words)
    )
    return list(dict.fromkeys(cpus))


def _cpu(words: frozenset[str], name: str, vendor: str | None) -> Cpu:
    listed = set(filter(None, map(feature_named, words)))
    if "ssse3" in listed:
        listed -= {"3dnow", "3dnowext"}  # py-cpuinfo shows these on CPUs that are too new for them
    assumed = _on_every_mac(listed) - listed if "clfsh" in words and "xd" not in words else set()
    virtual = bool(words & {"hypervisor", "vmm", "hv"})
    cpu = described_cpu(
        name, usable(listed | assumed), vendor or _vendor_by_flags(words), virtual=virtual
    )
    return replace(cpu, assumed=cpu.features & assumed)


def _on_every_mac(listed: set[str]) -> set[str]:
    """What the later lists of `sysctl` would say, where only the first was pasted."""
    return {"lahf_lm", *(level_features(3) if listed >= {"fma", "movbe"} else ())}


def _is_32_bit(words: frozenset[str], text: str) -> bool:
    """Linux lists `lm` before these two. py-cpuinfo on Windows and lshw say it in other words."""
    lacks_lm = "lm" not in words and bool(words & {"constant_tsc", "pni"})
    return lacks_lm and not re.search(r"(?i)arch\W+x86_64|\bx86-64 ", text)


def _is_cut_short(words: frozenset[str]) -> bool:
    """Every real CPU with SSSE3 has `lahf_lm`, which Linux lists after most features."""
    return words >= {"pni", "ssse3"} and not words & {"lahf_lm", "hypervisor"}


def _nearest(labels: list[tuple[int, str]], position: int) -> str | None:
    """The last label before a position, or else the first after it."""
    before = [label for start, label in labels if start < position]
    return before[-1] if before else next((label for _, label in labels), None)


def _vendor_by_flags(words: frozenset[str]) -> str:
    return next((vendor for vendor, flags in _VENDOR_FLAGS.items() if flags & words), "generic")
