"""Finding CPUs in text that people paste: `/proc/cpuinfo`, `lscpu` or `sysctl` output.

Such text arrives wrapped, quoted, behind a prompt, with line breaks lost and words run together.
A word counts only inside a list of flags: the `avx` of "my CPU has no avx" is not a feature.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from isaforge.isa.cpu import Cpu
from isaforge.isa.features import feature_named, prerequisites
from isaforge.isa.flag_words import flag_lists
from isaforge.isa.names import described_cpu

_NEXT_LABEL = r"\s(?:stepping|microcode|cpu family|cpu MHz|flags|bios \w+|model|machdep\.)"
_MODEL_NAME = re.compile(
    rf"(?:model\s+name|brand_string)\s*[:=]\s*(.{{1,80}}?)(?:\s*{_NEXT_LABEL}|\s*$)",
    re.IGNORECASE | re.MULTILINE,
)
_VENDOR = re.compile("GenuineIntel|AuthenticAMD|HygonGenuine|CentaurHauls")
# Flags that give the maker away where only the flags were pasted.
_VENDOR_FLAGS = {
    "GenuineIntel": {"pebs", "bts", "dtes64", "ds_cpl", "vmx", "xtpr", "dscpl"},
    "AuthenticAMD": {"svm", "sse4a", "mmxext", "fxsr_opt", "cr8_legacy"},
}


def cpus_in(text: str, name: str = "pasted CPU") -> list[Cpu]:
    """The distinct x86-64 CPUs that a text describes. `name` serves where it names no model."""
    models = [(match.start(), " ".join(match[1].split())) for match in _MODEL_NAME.finditer(text)]
    vendors = [(match.start(), match[0]) for match in _VENDOR.finditer(text)]
    cpus = (
        described_cpu(
            _nearest(models, flags.start) or name,
            _usable(flags.words),
            _nearest(vendors, flags.start) or _vendor_by_flags(flags.words),
            virtual=bool(flags.words & {"hypervisor", "vmm"}),
        )
        for flags in flag_lists(text)
        if not _is_32_bit(flags.words)
    )
    return list(dict.fromkeys(cpus))


def _is_32_bit(words: frozenset[str]) -> bool:
    """Linux lists `lm` before these two, so a list that was merely cut short has neither."""
    return "lm" not in words and bool(words & {"constant_tsc", "pni"})


def _nearest(labels: list[tuple[int, str]], position: int) -> str | None:
    """The last label before a position, or else the first after it."""
    before = [label for start, label in labels if start < position]
    return before[-1] if before else next((label for _, label in labels), None)


def _vendor_by_flags(words: frozenset[str]) -> str:
    return next((vendor for vendor, flags in _VENDOR_FLAGS.items() if flags & words), "generic")


def _usable(words: Iterable[str]) -> set[str]:
    """A hypervisor may show AVX2 and hide AVX, and then AVX2 cannot be used."""
    listed = set(filter(None, map(feature_named, words)))
    return {feature for feature in listed if prerequisites(feature) <= listed}
