"""Where the value in a register came from, within one function."""

from __future__ import annotations

import iced_x86 as iced

from isaforge.binary.decoding.forms import Role
from isaforge.binary.flow import Flow, Step

_MOST_STEPS = 300
_R = iced.Register
_KEPT_BY_CALLS = frozenset({_R.RBX, _R.RBP, _R.R12, _R.R13, _R.R14, _R.R15})
_READS = (iced.OpAccess.READ, iced.OpAccess.COND_READ)
_COPIES = frozenset(
    code for name, code in vars(iced.Code).items() if name.endswith("_R64_RM64") and "CMOV" in name
) | {iced.Code.MOV_R64_RM64, iced.Code.MOV_RM64_R64}
_LOADS = (iced.Code.LEA_R64_M, iced.Code.MOV_R64_RM64)


def origins(flow: Flow, step: Step, operand: int) -> list[Step] | None:
    """The loads of a fixed address, or from one, that may have filled a register operand.

    None if the operand can hold anything else, or was filled too long before.
    """
    if step.instruction.op_kind(operand) != iced.OpKind.REGISTER:
        return None
    factory, found = iced.InstructionInfoFactory(), []
    pending = [(step.address, step.instruction.op_register(operand))]
    seen = set(pending)
    while pending:
        address, register = pending.pop()
        earlier = flow.before(address)
        if earlier is None or len(seen) > _MOST_STEPS:
            return None
        for each in earlier:
            instruction, sources = each.instruction, {register}
            if each.role == Role.CALLS and register not in _KEPT_BY_CALLS:
                return None
            if _writes(factory.info(instruction), register):
                if instruction.code in _LOADS and each.target is not None:
                    found.append(each)
                    continue
                if instruction.code not in _COPIES or instruction.op1_kind != iced.OpKind.REGISTER:
                    return None
                if instruction.mnemonic == iced.Mnemonic.MOV:
                    sources.clear()
                sources.add(instruction.op1_register)
            onward = {(each.address, source) for source in sources} - seen
            seen |= onward
            pending += onward
    return found


def _writes(info: iced.InstructionInfo, register: int) -> bool:
    return any(
        used.access not in _READS and iced.RegisterExt.full_register(used.register) == register
        for used in info.used_registers()
    )
