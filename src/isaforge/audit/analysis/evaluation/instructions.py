"""What the integer instructions that checks are made of do to a state."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from iced_x86 import ConditionCode, Instruction, Mnemonic, OpKind, Register

from isaforge.audit.analysis.evaluation import values as v
from isaforge.audit.analysis.evaluation.state import MASKS, RBP, RSP, Flags, State, size_of
from isaforge.audit.analysis.evaluation.values import ALL, ZERO, Condition, Value

Effect = Callable[[State, Instruction], None]

_ONE, _EIGHT = v.constant(1), v.constant(8)
_C = ConditionCode
_NEGATIONS: dict[int, int] = {
    _C.NE: _C.E,
    _C.AE: _C.B,
    _C.A: _C.BE,
    _C.GE: _C.L,
    _C.G: _C.LE,
    _C.NS: _C.S,
}


def condition(flags: Flags, code: int) -> Condition:
    if code in _NEGATIONS:
        return condition(flags, _NEGATIONS[code]).negated()
    mask = MASKS[flags.size]
    left, right, sign = v.masked(flags.left, mask), v.masked(flags.right, mask), mask // 2 + 1
    if code == _C.E:
        return v.is_zero(v.differing(left, right))
    if code == _C.S:
        return v.is_zero(v.masked(v.subtracted(left, right), sign)).negated()
    if code in (_C.L, _C.LE):
        left, right = v.differing(left, v.constant(sign)), v.differing(right, v.constant(sign))
    elif code not in (_C.B, _C.BE) or not flags.has_carry:
        return Condition(ALL, ALL, bool(left.taint | right.taint))
    return v.is_below(left, right) if code in (_C.B, _C.L) else v.is_below(right, left).negated()


def assume(state: State, comparison: Instruction, branch: Instruction, is_taken: bool) -> None:
    """Past a test for equality, a compiler uses the register in place of the constant."""
    is_equal = branch.condition_code == (_C.E if is_taken else _C.NE)
    is_equal &= not state.flags.right.unknown
    if is_equal and comparison.op0_kind == OpKind.REGISTER and size_of(comparison, 0) >= 4:
        is_same = comparison.op0_register == comparison.op1_register
        if comparison.mnemonic == (Mnemonic.TEST if is_same else Mnemonic.CMP):
            fresh = state.fresh
            state.write(comparison, 0, state.flags.right)
            state.fresh = fresh


def push(state: State, value: Value) -> None:
    top = state.registers[RSP] = v.subtracted(state.registers[RSP], _EIGHT)
    state.store(top, 8, value)


def _pop(state: State) -> Value:
    top = state.registers[RSP]
    state.registers[RSP] = v.added(top, _EIGHT)
    return state.load(top, 8)


def _leave(state: State, _: Instruction) -> None:
    state.registers[RSP] = state.registers[RBP]
    state.registers[RBP] = _pop(state)


def _move(state: State, instruction: Instruction) -> None:
    state.write(instruction, 0, state.read(instruction, 1))


def _move_signed(state: State, instruction: Instruction) -> None:
    value = v.sign_extended(state.read(instruction, 1), 8 * size_of(instruction, 1))
    state.write(instruction, 0, value)


def _exchange(state: State, instruction: Instruction) -> None:
    first, second = state.read(instruction, 0), state.read(instruction, 1)
    state.write(instruction, 0, second)
    state.write(instruction, 1, first)


def _compare_and_exchange(state: State, instruction: Instruction) -> None:
    """With no other thread about, it succeeds."""
    _move(state, instruction)
    state.flags = Flags(ZERO, ZERO)


def _operands(state: State, instruction: Instruction) -> tuple[Value, Value]:
    """Two operands, of which the result is the same for any value if they are one register."""
    registers = instruction.op0_kind == instruction.op1_kind == OpKind.REGISTER
    if registers and instruction.op0_register == instruction.op1_register:
        return ZERO, ZERO
    return state.read(instruction, 0), state.read(instruction, 1)


def _set(state: State, instruction: Instruction, value: Value, *, has_carry: bool = False) -> None:
    state.write(instruction, 0, value)
    state.flags = Flags(value, ZERO, size_of(instruction, 0), has_carry)


def _binary(operation: Callable[[Value, Value], Value], state: State, each: Instruction) -> None:
    result = operation(state.read(each, 0), state.read(each, 1))
    _set(state, each, result, has_carry=operation is not v.added)


def _xor(state: State, instruction: Instruction) -> None:
    _set(state, instruction, v.differing(*_operands(state, instruction)), has_carry=True)


def _subtract(state: State, instruction: Instruction) -> None:
    left, right = _operands(state, instruction)
    state.write(instruction, 0, v.subtracted(left, right))
    state.flags = Flags(left, right, size_of(instruction, 0))


def _with_carry(
    operation: Callable[[Value, Value], Value], state: State, each: Instruction
) -> None:
    carry = condition(state.flags, _C.B).as_bit()
    left, right = _operands(state, each) if operation is v.subtracted else _read_two(state, each)
    _set(state, each, operation(operation(left, right), carry))


def _read_two(state: State, instruction: Instruction) -> tuple[Value, Value]:
    return state.read(instruction, 0), state.read(instruction, 1)


def _compare(state: State, instruction: Instruction) -> None:
    state.flags = Flags(*_read_two(state, instruction), size_of(instruction, 0))


def _test(state: State, instruction: Instruction) -> None:
    state.flags = Flags(v.both(*_read_two(state, instruction)), ZERO, size_of(instruction, 0))


def _negate(state: State, instruction: Instruction) -> None:
    value = state.read(instruction, 0)
    state.write(instruction, 0, v.subtracted(ZERO, value))
    state.flags = Flags(ZERO, value, size_of(instruction, 0))


def _by_count(state: State, each: Instruction, result: Callable[[Value, int, int], Value]) -> Value:
    """Apply a function of the first operand, the second as a count of bits, and their width."""
    value, width = state.read(each, 0), 8 * size_of(each, 0)
    count = v.masked(state.read(each, 1), max(width, 32) - 1)
    found = v.for_each_case(count, state.lanes, lambda number: result(value, number, width))
    return v.unknown_from(value) if found is v.UNKNOWN else found


def _shift(result: Callable[[Value, int, int], Value], state: State, each: Instruction) -> None:
    _set(state, each, _by_count(state, each, result))


def _shifted_with_sign(value: Value, count: int, width: int) -> Value:
    return v.sign_extended(v.shifted_right(v.sign_extended(value, width), count), 64 - count)


def _rotated(value: Value, count: int, width: int) -> Value:
    count %= width
    return v.either(v.shifted_left(value, count), v.shifted_right(value, width - count))


def _test_bit(
    change: Callable[[Value, Value], Value] | None, state: State, each: Instruction
) -> None:
    bit = _by_count(state, each, lambda value, at, _: v.masked(v.shifted_right(value, at), 1))
    if change:
        result = _by_count(state, each, lambda value, at, _: change(value, v.constant(1 << at)))
        state.write(each, 0, result)
    state.flags = Flags(ZERO, bit)


def _multiply(state: State, instruction: Instruction) -> None:
    if instruction.op_count == 1:
        product = v.unknown_from(state.read(instruction, 0), state.register(Register.RAX))
        state.set_register(Register.RAX, product)
        state.set_register(Register.RDX, product)
        return
    a, b = (state.read(instruction, instruction.op_count - back) for back in (2, 1))
    lanes = state.lanes
    product = v.for_each_case(
        a, lanes, lambda x: v.for_each_case(b, lanes, lambda y: v.constant(x * y))
    )
    _set(state, instruction, v.unknown_from(b) if product is v.UNKNOWN else product)


def _set_if(state: State, instruction: Instruction) -> None:
    state.write(instruction, 0, condition(state.flags, instruction.condition_code).as_bit())


def _move_if(state: State, instruction: Instruction) -> None:
    holds, fails, is_answer = condition(state.flags, instruction.condition_code)
    old, new = _read_two(state, instruction)
    if is_answer or (holds and fails):
        new = v.merged(new, holds, old, fails, by_answer=is_answer)
    state.write(instruction, 0, new if holds else old)


def _extend_accumulator(state: State, _: Instruction) -> None:
    state.set_register(Register.RAX, v.sign_extended(state.register(Register.EAX), 32))


def _nothing(state: State, instruction: Instruction) -> None:
    pass


def _family(prefix: str, effect: Effect) -> dict[int, Effect]:
    return {getattr(Mnemonic, prefix + code): effect for code in _CODES}


_CODES = ("E", "NE", "B", "AE", "BE", "A", "L", "GE", "LE", "G", "S", "NS")
_M = Mnemonic
INTEGER_EFFECTS: dict[int, Effect] = {
    _M.MOV: _move,
    _M.MOVZX: _move,
    _M.MOVSX: _move_signed,
    _M.MOVSXD: _move_signed,
    _M.CDQE: _extend_accumulator,
    _M.LEA: lambda state, each: state.write(each, 0, state.address(each)),
    _M.XCHG: _exchange,
    _M.CMPXCHG: _compare_and_exchange,
    _M.PUSH: lambda state, each: push(state, state.read(each, 0)),
    _M.POP: lambda state, each: state.write(each, 0, _pop(state)),
    _M.LEAVE: _leave,
    _M.AND: partial(_binary, v.both),
    _M.OR: partial(_binary, v.either),
    _M.XOR: _xor,
    _M.NOT: lambda state, each: state.write(each, 0, v.inverted(state.read(each, 0))),
    _M.ADD: partial(_binary, v.added),
    _M.SUB: _subtract,
    _M.ADC: partial(_with_carry, v.added),
    _M.SBB: partial(_with_carry, v.subtracted),
    _M.INC: lambda state, each: _set(state, each, v.added(state.read(each, 0), _ONE)),
    _M.DEC: lambda state, each: _set(state, each, v.subtracted(state.read(each, 0), _ONE)),
    _M.NEG: _negate,
    _M.IMUL: _multiply,
    _M.CMP: _compare,
    _M.TEST: _test,
    _M.SHL: partial(_shift, lambda value, count, _: v.shifted_left(value, count)),
    _M.SHR: partial(_shift, lambda value, count, _: v.shifted_right(value, count)),
    _M.SAR: partial(_shift, _shifted_with_sign),
    _M.ROL: partial(_shift, _rotated),
    _M.ROR: partial(_shift, lambda value, count, width: _rotated(value, -count, width)),
    _M.BT: partial(_test_bit, None),
    _M.BTS: partial(_test_bit, v.either),
    _M.BTR: partial(_test_bit, lambda value, bit: v.both(value, v.inverted(bit))),
    _M.BTC: partial(_test_bit, v.differing),
    **_family("SET", _set_if),
    **_family("CMOV", _move_if),
    **dict.fromkeys([_M.NOP, _M.ENDBR64, _M.PAUSE, _M.VZEROUPPER, _M.MFENCE], _nothing),
}
