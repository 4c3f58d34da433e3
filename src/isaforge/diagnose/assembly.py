"""Which features an instruction needs, from the text that a debugger prints for it."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cache
from typing import Any

import iced_x86 as iced

from isaforge.binary.decoding.instructions import features_of

_VECTOR = re.compile(r"\b[xyz]mm(?=\d)|\bk(?=\d)")
_ONLY_IN_AVX512 = re.compile(r"zmm|mm(?:1[6-9]|[23]\d)|\{")


def features_of_text(text: str) -> frozenset[str]:
    """What every encoding of a line of AT&T or Intel assembly needs. Nothing if it is unknown."""
    mnemonic, _, rest = " ".join(text.lower().partition("#")[0].split()).partition(" ")
    operands = [_kind(each) for each in re.split(r",(?![^(\[]*[)\]])", rest) if each]
    if "%" in rest:
        operands.reverse()
    # AT&T's suffix gives an operand's size.
    forms = _forms().get(mnemonic) or _forms().get(re.sub("[bwlqxyz]$", "", mnemonic), [])
    fitting = [
        (is_evex, features)
        for accepted, is_evex, features in forms
        if len(accepted) == len(operands) and all(map(set.__contains__, accepted, operands))
    ]
    must_be_evex = _ONLY_IN_AVX512.search(rest) or all(is_evex for is_evex, _ in fitting)
    needs = [features for is_evex, features in fitting if is_evex == bool(must_be_evex)]
    return frozenset.intersection(*needs) if needs else frozenset()


def _kind(operand: str) -> str:
    if re.search(r"[(\[]|\bptr\b", operand):
        return "memory"
    if register := _VECTOR.search(operand.partition("{")[0]):
        return register[0]
    return "number" if re.match(r"\s*\$?-?\d", operand) else "register"


@cache
def _forms() -> dict[str, list[tuple[list[set[str]], bool, frozenset[str]]]]:
    """By mnemonic, each form's kinds of operand, whether it is EVEX, and what it needs."""
    forms = defaultdict(list)
    for name, code in vars(iced.Code).items():
        info = iced.OpCodeInfo(code) if name.isupper() else None
        # A form that needs a decoder's option belongs to a CPU that is no x86-64, such as Xeon Phi.
        if info and info.is_instruction and info.mode64 and not info.decoder_option:
            mnemonic, _, operands = info.instruction_string.lower().partition(" ")
            accepted = [set(map(_kind_in_manual, each.split("/"))) for each in operands.split(",")]
            is_evex = info.encoding == iced.EncodingKind.EVEX
            forms[mnemonic].append((accepted if operands else [], is_evex, _needs(code)))
    return forms


def _needs(code: Any) -> frozenset[str]:
    instruction = iced.Instruction()
    instruction.code = code
    return features_of(instruction)


def _kind_in_manual(operand: str) -> str:
    """Intel's manual writes `xmm2/m128`, `r/m32` and `imm8`."""
    if re.match(r"\s*(?:m(?!m)|vm)", operand):
        return "memory"
    return "number" if "imm" in operand else _kind(operand)
