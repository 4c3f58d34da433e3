"""Which features an instruction needs. iced-x86 is the only authority on that."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import iced_x86 as iced
from iced_x86 import CpuidFeature, Mnemonic

from isaforge.isa.features import feature_named

_ICED_SPELLING = {"D3NOW": "3dnow", "D3NOWEXT": "3dnowext", "HLE_OR_RTM": "rtm"}
_FEATURE_OF = {
    value: feature
    for name, value in vars(CpuidFeature).items()
    if name.isupper() and (feature := feature_named(_ICED_SPELLING.get(name, name)))
}
# In 64-bit mode these two need a feature of their own, which iced-x86 leaves to the decoder.
_LAHF = (Mnemonic.LAHF, Mnemonic.SAHF)


@dataclass(frozen=True)
class Instruction:
    text: str
    mnemonic: str
    length: int
    features: frozenset[str]


def decode_instruction(code: bytes, address: int = 0) -> Instruction | None:
    """The instruction that `code` begins with, or None if there is no whole, valid one."""
    instruction = iced.Decoder(64, code, ip=address).decode()
    if instruction.is_invalid:
        return None
    return Instruction(
        text_of(instruction),
        _formatter().format_mnemonic(instruction, iced.FormatMnemonicOptions.NO_PREFIXES),
        instruction.len,
        features_of(instruction),
    )


def features_of(instruction: iced.Instruction) -> frozenset[str]:
    """The features without which the instruction faults or gives a wrong answer."""
    if instruction.mnemonic in _LAHF:
        return frozenset({"lahf_lm"})
    # Compilers emit TZCNT for every CPU, knowing that an old one runs it as BSF.
    if instruction.mnemonic == Mnemonic.TZCNT:
        return frozenset()
    return frozenset(
        _FEATURE_OF[each] for each in instruction.cpuid_features() if each in _FEATURE_OF
    )


def text_of(instruction: iced.Instruction) -> str:
    return _formatter().format(instruction)


@cache
def _formatter() -> iced.Formatter:
    formatter = iced.Formatter(iced.FormatterSyntax.INTEL)
    formatter.hex_prefix, formatter.hex_suffix, formatter.uppercase_hex = "0x", "", False
    formatter.space_after_operand_separator = True
    formatter.branch_leading_zeros = False
    return formatter
