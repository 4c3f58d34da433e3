"""The evaluator's arithmetic, held against a real CPU's."""

import ctypes
import random

import iced_x86 as iced
import pytest

from isaforge.audit.analysis.evaluation import values as v
from isaforge.audit.analysis.evaluation.state import RAX, RDI, RSI, State
from isaforge.audit.analysis.evaluation.vectors import execute
from isaforge.binary.formats import read_image
from isaforge.isa.host import host_is_x86_64
from support.assembly import assemble, function

CONDITIONS = ["e", "ne", "b", "ae", "be", "a", "l", "ge", "le", "g", "s", "ns"]
WIDTHS = [("%rsi", "%rax"), ("%esi", "%eax"), ("%si", "%ax"), ("%sil", "%al")]
SEQUENCES = [
    *(f"{op} {a}, {b}" for op in ("add", "sub", "and", "or", "xor", "xchg") for a, b in WIDTHS),
    *(f"{op} {b}" for op in ("neg", "not", "inc", "dec") for _, b in WIDTHS),
    *(f"{op} $5, {b}" for op in ("shl", "shr", "sar", "rol", "ror") for _, b in WIDTHS),
    *(f"mov %esi, %ecx; {op} %cl, %eax" for op in ("shl", "shr", "sar")),
    *(f"{op} %esi, %eax; setc %al" for op in ("bt", "bts", "btr", "btc")),
    *(f"cmp {a}, {b}; set{code} %ah" for code in CONDITIONS for a, b in WIDTHS),
    *(f"test %esi, %eax; cmov{code} %rsi, %rax" for code in CONDITIONS),
    "cmp %esi, %eax; sbb %eax, %eax",
    "cmp %esi, %eax; adc %rsi, %rax",
    "movsbl %al, %eax; cltq",
    "movzbl %ah, %eax",
    "imul %esi, %eax",
    "lea -3(%rax, %rsi, 8), %eax",
    "push %rax; push %rsi; mov %al, 7(%rsp); mov 5(%rsp), %rax; pop %rcx; pop %rcx",
    "movq %rax, %xmm0; movq %rsi, %xmm1; punpckldq %xmm1, %xmm0; movups %xmm0, -16(%rsp);"
    " mov -12(%rsp), %rax",
]
EDGES = [0, 1, 0x7F, 0x80, 0xFFFF, 2**31, 2**32 - 1, 2**63, 2**64 - 1]


@pytest.mark.skipif(not host_is_x86_64(), reason="the instructions are run for real")
def test_every_bit_that_is_known_is_right(tmp_path):
    source = "".join(function(f"F{n}", "mov %rdi, %rax", each) for n, each in enumerate(SEQUENCES))
    image = read_image(assemble(tmp_path, source))
    real, chance = ctypes.CDLL(str(tmp_path / "case.so")), random.Random(1)
    for address, name in image.exports.items():
        native = ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 3)((name, real))
        for hidden in (0, 0, 0, 0x10, 0xFF00, chance.getrandbits(64)):
            a, b = ([chance.choice([*EDGES, chance.getrandbits(64)]) for _ in v.LANE] for _ in "ab")
            state = State(lambda _: v.UNKNOWN, 0)
            state.registers[RDI] = v.inserted(v.per_lane(a), v.UNKNOWN_ANSWER, hidden)
            state.registers[RSI] = v.per_lane(b)
            for instruction in iced.Decoder(64, image.code_at(address, 64)):
                if instruction.mnemonic == iced.Mnemonic.RET:
                    break
                execute(state, instruction)
            result, expected = state.registers[RAX], v.per_lane(map(native, a, b))
            sequence = SEQUENCES[int(name[1:])]
            assert result.bits == expected.bits & ~result.unknown, sequence
            assert hidden or not result.unknown, sequence
