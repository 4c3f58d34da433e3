"""Names that say which CPUs a function or a file is for."""

from __future__ import annotations

import re

_FEATURES = (
    r"avx(?:2|10|[-_]?512[a-z]*)?|s?sse[-_]?[34](?:[._]?[12a])?|fma[34]?|f16c|bmi[12]?|popcnt|lzcnt"
    r"|adx|aes_?ni|hwaes|p?clmul|sha_?ni|vnni|amx|xop|(?:x86[-_]?64|amd64)[-_]?v[234]"
)
_CPUS = (
    r"prescott|core2|penryn|dunnington|atom|nehalem|westmere|sandy_?bridge|ivy_?bridge|haswell"
    r"|broadwell|skylakex?|cannonlake|cascadelake|cooperlake|ice_?lake|alderlake|sapphire_?rapids"
    r"|opteron|barcelona|bobcat|bulldozer|piledriver|steamroller|excavator|zen[1-5]?|znver\d"
    r"|hsw|skx|knl"
)
CPU_WORD = rf"(?<![a-z])(?:{_FEATURES}|{_CPUS})(?![a-z])"

# Mangling and camel case run words together, so the commonest count anywhere in a symbol.
_RUN_TOGETHER = r"avx|sse_?[34]|fma[34]"
_IN_A_MANGLED_SYMBOL = re.compile(_RUN_TOGETHER)
_IN_A_SYMBOL = re.compile(f"{CPU_WORD}|{_RUN_TOGETHER}")
_MANGLED = ("_Z", "_R", "?")

_TELLS_OF_THE_CPU = re.compile(
    r"cpu_?(id|info|feature|flag|support|model|has|cap|indicator|isa|arch|type|ext)"
    r"|(have|has|supports?|check|detect)_?(sse|avx|simd|isa\b)"
    r"|ia32cap|hardwaresupport|supportedtargets|chosentarget|isa_available"
    r"|processorfeaturepresent|xstatefeatures|^sysctlbyname$"
)


def tells_of_the_cpu(symbol: str) -> bool:
    """Whether a function or variable is, by its name, one to ask about the CPU."""
    return _TELLS_OF_THE_CPU.search(symbol.lower()) is not None


def stem_before_cpu(symbol: str) -> str | None:
    """`sum` for `sum_avx2`, or None if the symbol names no CPU or feature."""
    pattern = _IN_A_MANGLED_SYMBOL if symbol.startswith(_MANGLED) else _IN_A_SYMBOL
    found = pattern.search(symbol.lower())
    return symbol[: found.start()].rstrip("_.") if found else None


def without_lengths(symbol: str) -> str:
    """Mangling puts each word's length before it, so a longer name differs at its very start."""
    return re.sub(r"\d+", "", symbol) if symbol.startswith(_MANGLED) else symbol
