"""The registers and the memory at one point of a function, and the operands that name them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from iced_x86 import Instruction, MemorySizeExt, OpKind, Register, RegisterExt

from isaforge.audit.analysis.evaluation import values as v
from isaforge.audit.analysis.evaluation.values import UNKNOWN, WORD, Lanes, Value

RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9 = range(10)
KEPT_BY_CALLS = (RBX, RSP, RBP, *range(12, 16))
XMM0 = 16
"""From here on, each vector register has two places: its low word and its second."""
_PLACES = XMM0 + 2 * 16

# Made-up addresses, far from any that a file uses.
STACK = range(0x7F00_0000_0000, 0x7F01_0000_0000)
HEAP = range(0x6000_0000_0000, 0x7000_0000_0000)

MASKS = {size: 256**size - 1 for size in range(9)}
_HIGH_BYTES = (Register.AH, Register.CH, Register.DH, Register.BH)
GENERAL: dict[int, tuple[int, int, int]] = {
    register: (
        RegisterExt.full_register(register) - Register.RAX,
        RegisterExt.size(register),
        8 * (register in _HIGH_BYTES),
    )
    for name, register in vars(Register).items()
    if name.isupper() and Register.AL <= register <= Register.R15
}
"""For each name of a general register: its place, its size, and the bit at which it starts."""
VECTOR = {
    first + number: XMM0 + 2 * number
    for first in (Register.XMM0, Register.YMM0, Register.ZMM0)
    for number in range(16)
}
_THREAD_LOCAL = (Register.FS, Register.GS)


class Flags(NamedTuple):
    """The flags, as the comparison that would set them."""

    left: Value
    right: Value
    size: int = 8
    has_carry: bool = True


NO_FLAGS = Flags(UNKNOWN, UNKNOWN)


class State:
    __slots__ = (
        "background",
        "bias",
        "flags",
        "fresh",
        "in_doubt",
        "lanes",
        "leaked",
        "memory",
        "registers",
    )

    def __init__(self, background: Callable[[int], Value], bias: int) -> None:
        self.background = background
        """Gives the word at an address that has not been written."""
        self.bias = bias
        """What loading adds to the file's addresses, so that no small number looks like one."""
        self.lanes: Lanes = v.ALL
        self.registers = [UNKNOWN] * _PLACES
        self.registers[RSP] = v.constant(STACK.stop - 0x1008)
        self.flags = NO_FLAGS
        self.memory: dict[int, Value] = {}
        """By address, aligned words. A negative key names a field of an object out of sight."""
        self.fresh = 0
        """A bit for each register that was set since the last call, and so may be an argument."""
        self.in_doubt = False
        """Whether the path has passed a branch on an answer that is not known."""
        self.leaked = False
        """Whether an answer has gone where it cannot be followed."""

    def copy(self, lanes: Lanes) -> State:
        other = State.__new__(State)
        other.background, other.bias, other.lanes = self.background, self.bias, lanes
        other.registers, other.memory = self.registers.copy(), self.memory.copy()
        other.flags, other.fresh = self.flags, self.fresh
        other.in_doubt, other.leaked = self.in_doubt, self.leaked
        return other

    def merge(self, other: State, *, widen: bool = False) -> bool:
        """Take in another path to the same point, and say whether that changed anything."""
        mine, theirs = self.lanes, other.lanes
        before = (mine, self.registers, self.memory, self.in_doubt, self.leaked)
        self.in_doubt |= other.in_doubt
        self.leaked |= other.leaked
        by_answer = mine != theirs or self.in_doubt

        def meet(a: Value, b: Value) -> Value:
            value = v.merged(a, mine, b, theirs, by_answer=by_answer)
            return v.widened(a, value, mine) if widen else value

        pairs = zip(self.registers, other.registers, strict=True)
        self.registers = [a if a is b else meet(a, b) for a, b in pairs]
        memory, others = self.memory.copy(), other.memory
        for at in () if memory == others else memory.keys() | others.keys():
            a, b = memory.get(at), others.get(at)
            if a is not b:
                memory[at] = meet(a or self.background(at), b or self.background(at))
        self.memory = memory
        if self.flags != other.flags:
            left, right, size, has_carry = other.flags
            is_alike = (size, has_carry) == self.flags[2:]
            left, right = meet(self.flags.left, left), meet(self.flags.right, right)
            lost = Flags(v.unknown_from(left, right), UNKNOWN)
            self.flags = Flags(left, right, size, has_carry) if is_alike else lost
        self.lanes |= theirs
        self.fresh &= other.fresh
        return before != (self.lanes, self.registers, memory, self.in_doubt, self.leaked)

    def read(self, instruction: Instruction, operand: int) -> Value:
        kind = instruction.op_kind(operand)
        if kind == OpKind.REGISTER:
            return self.register(instruction.op_register(operand))
        if kind == OpKind.MEMORY:
            return self.load(self.address(instruction), size_of(instruction, operand))
        return v.constant(instruction.immediate(operand))

    def write(self, instruction: Instruction, operand: int, value: Value) -> None:
        if instruction.op_kind(operand) == OpKind.REGISTER:
            self.set_register(instruction.op_register(operand), value)
        else:
            self.store_operand(instruction, 0, size_of(instruction, operand), value)

    def register(self, name: int) -> Value:
        if name not in GENERAL:
            return self.registers[VECTOR[name]] if name in VECTOR else UNKNOWN
        place, size, shift = GENERAL[name]
        value = self.registers[place]
        if size == 8:
            return value
        return v.masked(v.shifted_right(value, shift) if shift else value, MASKS[size])

    def set_register(self, name: int, value: Value) -> None:
        if name not in GENERAL:
            return
        place, size, shift = GENERAL[name]
        if size == 4:
            value = v.masked(value, MASKS[4])
        elif size < 4:
            part = v.shifted_left(value, shift)
            value = v.inserted(self.registers[place], part, MASKS[size] << shift)
        self.registers[place] = value
        self.fresh |= 1 << place

    def address(self, instruction: Instruction, offset: int = 0) -> Value:
        base, index = instruction.memory_base, instruction.memory_index
        if base == Register.RIP:
            return v.constant(instruction.ip_rel_memory_address + self.bias + offset)
        if instruction.segment_prefix in _THREAD_LOCAL:
            return UNKNOWN
        address = v.constant(instruction.memory_displacement + offset)
        if base:
            address = v.added(address, self.register(base))
        if index:
            scale = instruction.memory_index_scale.bit_length() - 1
            address = v.added(address, v.shifted_left(self.register(index), scale))
        return address

    def load(self, address: Value, size: int) -> Value:
        size = min(size, 8)
        value = v.for_each_case(address, self.lanes, lambda at: self.load_at(at, size))
        if self.leaked and address.unknown:
            value = v.UNKNOWN_ANSWER
        return value if size == 8 else v.masked(value, MASKS[size])

    def load_at(self, address: int, size: int) -> Value:
        skip = address % 8
        value = self._word(address - skip)
        if skip:
            value = v.shifted_right(value, 8 * skip)
        if skip + size > 8:
            value = v.either(value, v.shifted_left(self._word(address - skip + 8), 64 - 8 * skip))
        return value

    def store_operand(self, instruction: Instruction, offset: int, size: int, value: Value) -> None:
        address = self.address(instruction, offset)
        self.store(address, size, value)
        if address.unknown and size == 8 and not instruction.memory_index:
            field = (instruction.memory_displacement + offset) % 2**32
            key = -(instruction.memory_base << 32 | field) - 1
            if value.bits or key in self.memory:
                self.memory[key] = value

    def store(self, address: Value, size: int, value: Value) -> None:
        at = address.number(self.lanes)
        if at is None or at in HEAP:
            tells = not value.unknown and (self.lanes != v.ALL or self.in_doubt)
            self.leaked |= tells or bool(value.taint & MASKS[min(size, 8)] or address.taint)
        if at is not None:
            self.store_at(at, min(size, 8), value)

    def store_at(self, address: int, size: int, value: Value) -> None:
        skip = address % 8
        first, mask = address - skip, MASKS[size] << 8 * skip
        if value is UNKNOWN and first in STACK and first not in self.memory and mask <= WORD:
            return
        if mask == WORD:
            self.memory[first] = value
            return
        part = v.shifted_left(value, 8 * skip)
        self.memory[first] = v.inserted(self._word(first), part, mask & WORD)
        if mask > WORD:
            part = v.shifted_right(value, 64 - 8 * skip)
            self.memory[first + 8] = v.inserted(self._word(first + 8), part, mask >> 64)

    def _word(self, address: int) -> Value:
        return self.memory.get(address) or self.background(address)


def size_of(instruction: Instruction, operand: int) -> int:
    if instruction.op_kind(operand) == OpKind.REGISTER:
        return RegisterExt.size(instruction.op_register(operand))
    return MemorySizeExt.size(instruction.memory_size)
