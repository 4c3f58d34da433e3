"""What the sweep keeps of an instruction: a few bits of traits, and its role in the flow."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from functools import cache

import iced_x86 as iced
from iced_x86 import CpuidFeature, FlowControl, Mnemonic, OpAccess, OpKind

from isaforge.binary.decoding.instructions import features_of
from isaforge.isa.features import FEATURES


class Role(IntEnum):
    PLAIN = 0
    LEA = 1
    STORE = 2
    CALLS = 3
    BRANCHES = 4
    JUMPS = 5
    STOPS = 6
    PADS = 7
    INVALID = 8
    """No instruction, or one that a program would never hold: these bytes are data."""


class Edge(IntEnum):
    """How one node of the graph refers to another."""

    CALL = 0
    """A call or a jump, straight to a function or through a cell."""
    ADDRESS = 1
    READ = 2
    WRITE = 3
    POINTER = 4
    """A cell holds the address."""
    NEXT = 5
    """From a cell to the next one of the same table."""


KIND_BITS = 3
KIND_MASK = 7

# A function's traits: these bits, and then one for each feature.
UNLISTED = 1
"""No table gives its bounds, so it may be data."""
UNDECODED = 2
"""It runs into bytes that are no instruction."""
ASKS_CPU = 4
LEGACY_SSE = 8
"""It has SSE in the old encoding, which a compiler that may assume AVX never emits."""
BIT = {feature: 16 << index for index, feature in enumerate(FEATURES)}
ANY_FEATURE = sum(BIT.values())

# Reserved bits are left unchecked, so that an instruction's opcode alone decides its form.
DECODER_OPTIONS = iced.DecoderOptions.NO_INVALID_CHECK

_ROLE_OF_FLOW = {
    FlowControl.CALL: Role.CALLS,
    FlowControl.INDIRECT_CALL: Role.CALLS,
    FlowControl.CONDITIONAL_BRANCH: Role.BRANCHES,
    FlowControl.UNCONDITIONAL_BRANCH: Role.JUMPS,
    FlowControl.INDIRECT_BRANCH: Role.JUMPS,
    FlowControl.RETURN: Role.STOPS,
    FlowControl.EXCEPTION: Role.STOPS,
}
_ROLE_OF_MNEMONIC = {
    Mnemonic.LEA: Role.LEA,
    Mnemonic.NOP: Role.PADS,
    Mnemonic.HLT: Role.STOPS,
    Mnemonic.INT3: Role.STOPS,
    Mnemonic.SYSCALL: Role.PLAIN,
    **dict.fromkeys(
        [Mnemonic.RETF, Mnemonic.IRET, Mnemonic.IRETD, Mnemonic.INT1, Mnemonic.XLATB], Role.INVALID
    ),
}
_WRITES = (OpAccess.WRITE, OpAccess.COND_WRITE, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE)

_forms: dict[tuple[int, bool], tuple[int, Role]] = {}


def form_of(instruction: iced.Instruction) -> tuple[int, Role]:
    """The traits and the role of an instruction."""
    key = (instruction.code, instruction.op0_kind == OpKind.MEMORY)
    if key not in _forms:
        role = _role(instruction)
        _forms[key] = (0 if role == Role.INVALID else _traits(instruction), role)
    return _forms[key]


def classify(code: bytes) -> tuple[int, int, int]:
    """`form_of` for the C sweep: the low and the high 64 bits of the traits, and the role."""
    traits, role = form_of(iced.Decoder(64, code, DECODER_OPTIONS).decode())
    return traits % 2**64, traits >> 64, role


def target_of(instruction: iced.Instruction) -> int | None:
    """Where an instruction branches to, or the memory that it names relative to itself."""
    if instruction.op0_kind == OpKind.NEAR_BRANCH64:
        branches = instruction.mnemonic != Mnemonic.XBEGIN
        return instruction.near_branch_target if branches else None
    if instruction.memory_base == iced.Register.RIP:
        return instruction.ip_rel_memory_address
    return None


def bits_of(features: Iterable[str]) -> int:
    return sum(BIT[feature] for feature in set(features))


@cache
def features_in(traits: int) -> frozenset[str]:
    return frozenset(feature for feature, bit in BIT.items() if traits & bit)


def _traits(instruction: iced.Instruction) -> int:
    if instruction.mnemonic in (Mnemonic.CPUID, Mnemonic.XGETBV):
        return ASKS_CPU
    traits = bits_of(features_of(instruction))
    if instruction.op_count > 1 and {CpuidFeature.SSE, CpuidFeature.SSE2}.intersection(
        instruction.cpuid_features()
    ):
        traits |= LEGACY_SSE
    return traits


def _role(instruction: iced.Instruction) -> Role:
    if instruction.mnemonic in _ROLE_OF_MNEMONIC:
        return _ROLE_OF_MNEMONIC[instruction.mnemonic]
    if instruction.is_invalid or instruction.is_privileged:
        return Role.INVALID
    if instruction.flow_control in _ROLE_OF_FLOW:
        return _ROLE_OF_FLOW[instruction.flow_control]
    if instruction.op0_kind != OpKind.MEMORY:
        return Role.PLAIN
    access = iced.InstructionInfoFactory().info(instruction).op0_access
    return Role.STORE if access in _WRITES else Role.PLAIN
