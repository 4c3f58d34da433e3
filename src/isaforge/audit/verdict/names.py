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
_IN_A_SYMBOL = re.compile(rf"avx|s?sse_?[34]|fma[34]|{CPU_WORD}", re.IGNORECASE)


def stem_before_cpu(symbol: str) -> str | None:
    """`sum` for `sum_avx2`, or None if the symbol names no CPU or feature."""
    found = _IN_A_SYMBOL.search(symbol)
    return symbol[: found.start()].rstrip("_.") if found else None


def without_lengths(symbol: str) -> str:
    """Mangling puts each word's length before it, so a longer name differs at its very start."""
    return re.sub(r"\d+", "", symbol) if symbol.startswith(("_Z", "_R")) else symbol
