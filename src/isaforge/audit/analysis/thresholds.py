"""Every number by which the analysis of a binary decides, or gives up, and the reason for each.

The shares and counts lie in the gaps between what published packages show. `make bench-corpus`
scores a change, and tests/audit/analysis/test_thresholds.py has a case that turns on each.
"""

from __future__ import annotations

from typing import NamedTuple


class Spread(NamedTuple):
    """The least that a feature's users among a file's ordinary functions must show."""

    functions: int = 1
    share: float = 0
    """Of the ordinary functions that use any vector instruction."""
    runs: int = 0
    """Of 64 equal stretches of the file. Kernels lie together, and so fill few."""


# What was compiled for a feature, as against a set of kernels.

ORDINARY_CALLEES = 3
"""A function that calls this many others is *ordinary*. Kernels are mostly leaves."""
DENSE = Spread(functions=8, share=0.05, runs=4)
"""A compiler's baseline shows in much of the exposed code. Hidden dispatch stays below this."""
WIDESPREAD = Spread(functions=30, runs=12)
"""POPCNT and SSE4.1 have few uses, so in a large file they are a small share, but everywhere."""
EVERYWHERE = Spread(runs=58)
"""Guards can hide most code from view, but no set of kernels fills nearly the whole file."""
EVERYWHERE_WHEN_BLIND = {
    **dict.fromkeys(["sse3", "sse4_1", "popcnt"], Spread(runs=24)),
    "avx2": Spread(runs=40),
}
"""Less will do where a check in a module's entry hides three quarters of its code."""
AVX_TO_ONE_WITHOUT = 20
"""With this many AVX functions to each in the old encoding, there is nothing to fall back on."""
COMPANION = Spread(functions=5, runs=3)
"""Once a level is known to be assumed, a few uses show its rarer features, such as FMA."""
AVX_TO_ONE_OF_F16C = 20
"""With less F16C than this in a build for AVX, only half-precision data comes to it."""
MANY_CALLERS = 8
"""A kernel has a few callers, its dispatchers. An inline function that leaked has more."""
FEW_KERNELS = 200
"""With more exposed kernels than this, a library is likely to export some for others to choose."""
QUICK_RETURN = 40
"""In instructions. A shorter way round a call reports an error, and a longer may be a fallback."""

# How far an answer about the CPU is taken to travel.

REPORTER_SIZE = 400
"""In bytes. A longer function that calls a check has other business than to pass the answer on."""
REPORTER_DEPTH = 3
"""How many short functions may pass an answer on. Further up, nearly all code would be a guard."""
FEW_VARIABLES = 12
"""A function that asks, and sets more variables than this, sets most of them for other reasons."""
POPULAR = 50
"""With more users, a function is a check only if they have kernels near. Allocators ask too."""
LARGEST_RECORD = 256
"""In bytes: how far into a structure a check may put its answers, given the structure's address."""

# The effort of a search. Where one of the first two runs out, the result holds a doubt.

BYTES_A_SEARCH = 60_000
"""How much code is read for a chain of calls to one feature. It takes about 50 ms."""
BYTES_OF_GUARDS = 100_000
"""How much of the guards' code is read, the nearest first, for what they call in any case."""
STEPS_A_FILE = 15_000
"""Instructions evaluated in one file, in about 0.2 seconds. Other guards cover all they do."""
STEPS_A_GUARD = 6000
"""So that one guard leaves steps for the others. libgcc's detection takes about 2,000."""
HELPER_SIZE = 1500
"""In bytes: the longest function that is followed because it is given an answer."""
CALLS_FOLLOWED = 6
"""How deep calls are followed. Unoptimised C++ and Rust wrap a check in five."""
LOOP_TURNS = 300
"""How often a loop is unrolled. Tables of features have up to 200 rows."""
SETTERS_TRIED = 4
"""How many guards are evaluated to learn what one variable holds."""
