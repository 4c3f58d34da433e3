"""What the functions of the C library that checks lean on do, as far as a check can tell."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from isaforge.audit.analysis.evaluation import values as v
from isaforge.audit.analysis.evaluation.processors import Processors
from isaforge.audit.analysis.evaluation.state import HEAP, State
from isaforge.audit.analysis.evaluation.values import UNKNOWN, ZERO, Lanes, Value
from isaforge.audit.analysis.evaluation.vectors import copy_memory
from isaforge.isa.features import feature_named

NEVER_RETURNS = re.compile(
    r"abort|_?[eE]xit|__stack_chk_fail|__assert(_fail|_rtn)?|__cxa_(re)?throw.*|_Unwind_Resume"
    r"|_ZSt\d+(__throw_.*|terminatev)|_CxxThrowException"
)
ALLOCATES = ("malloc", "calloc", "_Znwm", "PyMem_Malloc")
CALLS_ONCE = ("pthread_once", "call_once")
"""These call their second argument."""

_LONGEST_STRING = 64
_GLIBC_LEAVES = {0: 1, 1: 7, 2: 0x80000001}
_WINDOWS_FEATURES = {
    13: "sse3",
    14: "cx16",
    36: "ssse3",
    37: "sse4_1",
    38: "sse4_2",
    39: "avx",
    40: "avx2",
    41: "avx512f",
}

Model = Callable[[State, Sequence[Value]], Value]


def found_in_cpuinfo(state: State, words: Value, processors: Processors) -> Value | None:
    """What `strstr` gives for a feature's name, on the line of /proc/cpuinfo that lists them."""
    address = words.number(state.lanes)
    text = None if address is None else _string(state, address, _LONGEST_STRING)
    if address and (feature := text and feature_named(text.decode("latin-1").strip())):
        return v.per_lane(address * (feature in each.reported) for each in processors.among(v.ALL))
    return None


def glibc_leaf(state: State, index: Value, processors: Processors) -> Value | None:
    """What `__x86_get_cpuid_feature_leaf` points at: CPUID's four words, as given and as usable."""
    number = v.masked(index, 0xFF).number(state.lanes)
    if number is None or number not in _GLIBC_LEAVES:
        return None
    address = HEAP.start + 32 * number
    for word in range(8):
        state.store_at(address + 4 * word, 4, processors.cpuid(word % 4, 0, _GLIBC_LEAVES[number]))
    return v.constant(address)


def windows_feature(state: State, number: Value, processors: Processors) -> Value:
    """What `IsProcessorFeaturePresent` gives."""
    feature = _WINDOWS_FEATURES.get(v.masked(number, 0xFF).number(state.lanes) or 0)
    lanes = processors.among(v.ALL)
    return v.per_lane(int(feature in each.reported) if feature else None for each in lanes)


def _string(state: State, address: int, size: int, *, ends: bool = True) -> bytes | None:
    text = bytearray()
    for at in range(address, address + min(size, _LONGEST_STRING)):
        byte = v.masked(state.load_at(at, 1), 0xFF).number(state.lanes)
        if byte is None:
            return None
        if ends and not byte:
            break
        text.append(byte)
    return bytes(text)


def _comparison(*, counted: bool, ends: bool) -> Model:
    """The maker's name is compared as text."""

    def compare(state: State, arguments: Sequence[Value]) -> Value:
        size = arguments[2].number(state.lanes) if counted else _LONGEST_STRING
        a, b = (each.number(state.lanes) for each in arguments[:2])
        if a is None or b is None or size is None:
            return v.UNKNOWN_ANSWER if state.leaked else v.unknown_from(*arguments[:2])
        heads = [state.load_at(each, 8) for each in (a, b)]
        differing = heads[0] if heads[0].taint else heads[1]
        results: dict[Lanes, int | None] = {}
        for lanes in differing.cases(state.lanes).values():
            left, right = (_string(state.copy(lanes), each, size, ends=ends) for each in (a, b))
            results[lanes] = (
                None if left is None or right is None else (left > right) - (left < right)
            )
        by_lane = (
            next((results[each] for each in results if each & lane), None) for lane in v.LANE
        )
        if differing.taint:
            return v.per_lane(by_lane)
        result = results[state.lanes]
        return UNKNOWN if result is None else v.constant(result)

    return compare


def _copy(state: State, arguments: Sequence[Value]) -> Value:
    target, source, size = arguments[:3]
    copy_memory(state, target, source, size.number(state.lanes) or 8, UNKNOWN)
    return target


def _fill(state: State, arguments: Sequence[Value]) -> Value:
    target, byte, size = arguments[:3]
    fill = ZERO if v.masked(byte, 0xFF) == ZERO else UNKNOWN
    copy_memory(state, target, None, size.number(state.lanes) or 0, fill)
    return target


def _begin_once(state: State, arguments: Sequence[Value]) -> Value:
    """C++ asks whether to initialise a static variable, and this is the first time."""
    state.store(arguments[0], 1, v.constant(1))
    return v.constant(1)


MODELS: dict[str, Model] = {
    "__cxa_guard_acquire": _begin_once,
    # A setting that overrides the check is taken to be left alone.
    **dict.fromkeys(["getenv", "secure_getenv"], lambda state, arguments: ZERO),
    **dict.fromkeys(
        ["__cxa_guard_release", "pthread_mutex_lock", "pthread_mutex_unlock"],
        lambda state, arguments: ZERO,
    ),
    **dict.fromkeys(["memcpy", "memmove", "__memcpy_chk"], _copy),
    **dict.fromkeys(["memset", "__memset_chk"], _fill),
    "strcmp": _comparison(counted=False, ends=True),
    "strncmp": _comparison(counted=True, ends=True),
    **dict.fromkeys(["memcmp", "bcmp"], _comparison(counted=True, ends=False)),
}
