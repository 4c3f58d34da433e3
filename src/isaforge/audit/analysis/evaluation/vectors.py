"""The vector instructions with which compilers copy answers and pointers, and all other ones.

Only the first 16 bytes of a vector register are followed.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from iced_x86 import Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register

from isaforge.audit.analysis.evaluation import values as v
from isaforge.audit.analysis.evaluation.instructions import INTEGER_EFFECTS, Effect
from isaforge.audit.analysis.evaluation.state import MASKS, VECTOR, Flags, State, size_of
from isaforge.audit.analysis.evaluation.values import UNKNOWN, ZERO, Value

Pair = tuple[Value, Value]

_READS = (OpAccess.READ, OpAccess.COND_READ, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE)
_ONLY_READS = (OpAccess.READ, OpAccess.COND_READ, OpAccess.NONE, OpAccess.NO_MEM_ACCESS)
_LONGEST_COPY = 1024


def execute(state: State, instruction: Instruction) -> None:
    """Carry out an instruction that does not branch."""
    _EFFECTS.get(instruction.mnemonic, _forget)(state, instruction)


def copy_memory(state: State, target: Value, source: Value | None, size: int, fill: Value) -> None:
    """Copy bytes, or without a source, fill them with a word."""
    for offset in range(0, min(size, _LONGEST_COPY), 8):
        step, part = v.constant(offset), min(size - offset, 8)
        value = fill if source is None else state.load(v.added(source, step), part)
        state.store(v.added(target, step), part, value)


def _forget(state: State, instruction: Instruction) -> None:
    """Any other instruction makes its outputs unknown, and passes on their tie to the CPU."""
    info = InstructionInfoFactory().info(instruction)
    used = [(each.register, each.access) for each in info.used_registers()]
    inputs = [state.register(register) for register, access in used if access in _READS]
    operands = range(instruction.op_count)
    in_memory = [info.op_access(i) for i in operands if instruction.op_kind(i) == OpKind.MEMORY]
    if any(access in _READS for access in in_memory):
        inputs.append(state.load(state.address(instruction), 8))
    if instruction.rflags_read:
        inputs += state.flags[:2]
    result = v.unknown_from(*inputs)
    if any(access not in _ONLY_READS for access in in_memory):
        _put(state, instruction, (result, result))
    for register, access in used:
        if access not in _ONLY_READS:
            state.set_register(register, result)
            if register in VECTOR:
                state.registers[VECTOR[register] : VECTOR[register] + 2] = result, result
    if instruction.rflags_modified:
        state.flags = Flags(result, UNKNOWN)


def _get(state: State, instruction: Instruction, operand: int) -> Pair:
    operand %= instruction.op_count
    if instruction.op_kind(operand) == OpKind.MEMORY and size_of(instruction, operand) > 8:
        low, high = (state.load(state.address(instruction, at), 8) for at in (0, 8))
        return low, high
    place = VECTOR.get(instruction.op_register(operand))
    if place:
        return state.registers[place], state.registers[place + 1]
    return state.read(instruction, operand), ZERO


def _put(state: State, instruction: Instruction, pair: Pair) -> None:
    if instruction.op0_kind == OpKind.MEMORY:
        size = size_of(instruction, 0)
        rest = ZERO if pair == (ZERO, ZERO) else v.unknown_from(*pair)
        for offset, value in zip(range(0, size, 8), [*pair, *[rest] * 6], strict=False):
            state.store_operand(instruction, offset, min(size, 8), value)
    elif place := VECTOR.get(instruction.op0_register):
        state.registers[place : place + 2] = pair
    else:
        state.set_register(instruction.op0_register, pair[0])


def _move(state: State, instruction: Instruction) -> None:
    _put(state, instruction, _get(state, instruction, 1))


def _move_low(size: int, state: State, instruction: Instruction) -> None:
    _put(state, instruction, (v.masked(_get(state, instruction, 1)[0], MASKS[size]), ZERO))


def _join_words(state: State, instruction: Instruction) -> None:
    if instruction.op0_kind == OpKind.MEMORY:
        _put(state, instruction, (_get(state, instruction, 1)[1], ZERO))
    else:
        low, high = (_get(state, instruction, operand)[0] for operand in (-2, -1))
        _put(state, instruction, (low, high))


def _interleave_halves(state: State, instruction: Instruction) -> None:
    a, b = (_get(state, instruction, operand)[0] for operand in (-2, -1))
    low = v.inserted(v.shifted_left(b, 32), a, MASKS[4])
    _put(state, instruction, (low, v.inserted(b, v.shifted_right(a, 32), MASKS[4])))


def _insert_word(state: State, instruction: Instruction) -> None:
    (low, high), word = _get(state, instruction, -3), _get(state, instruction, -2)[0]
    _put(state, instruction, (low, word) if instruction.immediate8 & 1 else (word, high))


def _bitwise(operation: Callable[[Value, Value], Value], state: State, each: Instruction) -> None:
    a, b = _get(state, each, -2), _get(state, each, -1)
    last = each.op_count - 1
    if operation is v.differing and each.op_register(last) == each.op_register(last - 1):
        a = b = ZERO, ZERO
    _put(state, each, (operation(a[0], b[0]), operation(a[1], b[1])))


def _string(size: int, state: State, instruction: Instruction) -> None:
    """STOS and MOVS, which clear and copy structures."""
    if instruction.op0_kind != OpKind.MEMORY_ESRDI:
        _forget(state, instruction)  # MOVSD is also the name of an SSE2 instruction
        return
    count = state.register(Register.RCX).number(state.lanes) if instruction.has_rep_prefix else 1
    copies = instruction.op1_kind != OpKind.REGISTER
    source = state.register(Register.RSI) if copies else None
    fill = ZERO if not copies and state.read(instruction, 1) == ZERO else UNKNOWN
    copy_memory(state, state.register(Register.RDI), source, size * (count or 0), fill)
    moved = UNKNOWN if count is None else v.constant(size * count)
    for register in (Register.RDI, Register.RSI)[: 1 + copies]:
        state.set_register(register, v.added(state.register(register), moved))
    if instruction.has_rep_prefix:
        state.set_register(Register.RCX, ZERO)


def _named(names: str, effect: Effect) -> dict[int, Effect]:
    """These instructions, in the old encoding and in AVX's."""
    return {
        getattr(Mnemonic, prefix + name): effect for name in names.split() for prefix in ("", "V")
    }


_EFFECTS: dict[int, Effect] = {
    **INTEGER_EFFECTS,
    **_named("MOVAPS MOVUPS MOVAPD MOVUPD MOVDQA MOVDQU", _move),
    **_named("MOVD", partial(_move_low, 4)),
    **_named("MOVQ", partial(_move_low, 8)),
    **_named("PUNPCKLQDQ MOVLHPS MOVHPS UNPCKLPD", _join_words),
    **_named("PUNPCKLDQ UNPCKLPS", _interleave_halves),
    **_named("PINSRQ", _insert_word),
    **_named("PXOR XORPS XORPD", partial(_bitwise, v.differing)),
    **_named("PAND ANDPS", partial(_bitwise, v.both)),
    **_named("POR ORPS", partial(_bitwise, v.either)),
    **{
        getattr(Mnemonic, name + letter): partial(_string, size)
        for name in ("STOS", "MOVS")
        for letter, size in zip("BWDQ", (1, 2, 4, 8), strict=True)
    },
}
