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
    r"|hsw|skx|knl|bdz"
)
CPU_WORD = rf"(?<![a-z])(?:{_FEATURES}|{_CPUS})(?![a-z])"

# Mangling and camel case run words together, so the commonest count anywhere in a symbol.
_RUN_TOGETHER = r"avx|sse_?[34]|_sse(?!2)|fma[34]"
# The vector function ABI names an AVX, an AVX2 and an AVX-512 version so: `_ZGVdN4v_cos`.
_IN_A_MANGLED_SYMBOL = re.compile(rf"{_RUN_TOGETHER}|^_zgv[cde][nm]\d")
_IN_A_SYMBOL = re.compile(f"{CPU_WORD}|{_RUN_TOGETHER}")
_MANGLED = ("_Z", "_R", "?")

_TELLS_OF_THE_CPU = re.compile(
    r"cpu_?(id|info|feature|flag|support|model|has|cap|indicator|isa|arch|type|ext)"
    r"|(have|has|supports?|check|detect)_?(sse|avx|simd|isa\b)"
    r"|(with|is)_cpu_|may_?i_?use"
    r"|ia32cap|hardwaresupport|supportedtargets|chosentarget|isa_available|target_\w*flags"
    r"|processorfeaturepresent|xstatefeatures|^sysctlbyname$"
)


def tells_of_the_cpu(symbol: str) -> bool:
    """Whether a function or variable is, by its name, one to ask about the CPU."""
    return _TELLS_OF_THE_CPU.search(symbol.lower()) is not None


def is_mangled(symbol: str) -> bool:
    return symbol.startswith(_MANGLED)


def names_a_cpu(symbol: str) -> bool:
    return _cpu_in(symbol) is not None


def is_twin(variant: str, other: str) -> bool:
    """Whether `other` is to `variant` as `sum` or `sum_plain` is to `sum_avx2`."""
    found = _cpu_in(variant)
    if not found:
        return False
    before, after = variant[: found.start()].rstrip("_."), variant[found.end() :].lstrip("_2")
    if is_mangled(variant):
        # Mangling puts each word's length before it, so a longer name differs at its very start.
        return re.sub(r"\d", "", other).startswith(re.sub(r"\d", "", before))
    return other.startswith(before) if before else other.endswith(after)


def _cpu_in(symbol: str) -> re.Match[str] | None:
    pattern = _IN_A_MANGLED_SYMBOL if is_mangled(symbol) else _IN_A_SYMBOL
    return pattern.search(symbol.lower())
