import pytest

from isaforge.binary.decoding.instructions import decode_instruction


@pytest.mark.parametrize(
    ("code", "text", "features"),
    [
        ("c5f1fec2", "vpaddd xmm0, xmm1, xmm2", {"avx"}),
        ("c5f5fec2", "vpaddd ymm0, ymm1, ymm2", {"avx2"}),
        ("62f17548fec2", "vpaddd zmm0, zmm1, zmm2", {"avx512f"}),
        ("c4e2791800", "vbroadcastss xmm0, [rax]", {"avx"}),
        ("c4e27918c1", "vbroadcastss xmm0, xmm1", {"avx2"}),
        ("f30fbdc1", "lzcnt eax, ecx", {"lzcnt"}),
        ("f20f12c1", "movddup xmm0, xmm1", {"sse3"}),
        ("660f3a44c100", "pclmullqlqdq xmm0, xmm1", {"pclmulqdq"}),
        ("0f38cbc1", "sha256rnds2 xmm0, xmm1", {"sha_ni"}),
        ("9e", "sahf", {"lahf_lm"}),
        ("f30fbcc1", "tzcnt eax, ecx", set()),
        ("f30f1efa", "endbr64", set()),
        ("0f0b", "ud2", set()),
    ],
)
def test_an_instruction_and_its_operands_decide_the_features(code, text, features):
    instruction = decode_instruction(bytes.fromhex(code) + b"\x90\x90")
    assert instruction.text.replace("dword ptr ", "") == text
    assert (instruction.mnemonic, instruction.length) == (text.split()[0], len(code) // 2)
    assert instruction.features == features


@pytest.mark.parametrize("code", ["", "06", "c5f5fe"])
def test_bytes_that_are_no_whole_instruction_decode_to_nothing(code):
    assert decode_instruction(bytes.fromhex(code)) is None
