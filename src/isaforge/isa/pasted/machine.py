"""What a pasted text says of a machine besides its features: its CPU's model, and its kind."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal

Kind = Literal["arm", "rosetta", "macos", "windows", "x86"]

_NEXT_LABEL = r"\s(?:stepping|microcode|cpu family|cpu MHz|flags|bios \w+|model|machdep\.)"
_LABELLED_MODEL = re.compile(
    r"(?:model\s+name|brand[_ ](?:string|raw)|processor name)['\"]?\s*[:=]\s*['\"]?"
    rf"(.{{1,80}}?)(?:\s*{_NEXT_LABEL}|['\"]|\s*$)",
    re.IGNORECASE | re.MULTILINE,
)
_BRAND = re.compile(
    r"\b(?:Intel(?:\(R\)|®)? (?:Core|Xeon|Celeron|Pentium|Atom)"
    r"|AMD (?:Ryzen|EPYC|FX|Athlon|Phenom|Opteron|Turion|Sempron|[AE]\d*-))"
    r"(?:[\w().@®™+-]| {1,12}(?=[\w(@])){0,60}?(?:\d ?GHz|Processor|(?=\s{3}|[^\w ().@®™+-]|$))"
    r"|\b(?:QEMU Virtual CPU|Common KVM processor)",
    re.MULTILINE,
)

# Only what a machine prints of itself counts. A wheel's name or a sentence may be about another.
_SELF_DESCRIPTION = (
    r"architecture(?:\(s\))?[\s:=]+(?:{0})\b|/(?:{0})-linux-\w+/|-(?:{0})-linux-\w+\.so"
    r"|platform ?: ?(?:{1})\b|machine\W{{1,4}}(?:{0})\b|\b(?:{0}) GNU/Linux"
    r"|-(?:{0})-(?:with-|arm-|i386-)"
)
_KINDS: dict[Kind, str] = {
    "rosetta": r"X86-64 \(Translated\)|VirtualApple|proc_translated: 1|/usr/libexec/rosetta/",
    "arm": _SELF_DESCRIPTION.format(r"aarch64|arm64|armv[6-8]\w*|arm", r"\w+-(?:aarch64|arm64)")
    + r"|CPU implementer\s*:|\bfp,? asimd\b|\bvfpv[34] |Code Type:\s+ARM|arch\W+arm_8"
    + r"|(?:chip|brand_string):\s+Apple M\d|hw\.optional\.arm64: 1|RELEASE_ARM64|@raspberrypi\b"
    + r"|model name\s*:\s*(?:Cortex|Neoverse|ARMv)|baseline\W+NEON",
    "macos": r"Illegal instruction: 4|EXC_BAD_INSTRUCTION|\.dylib\b|-darwin\.so|machdep\.cpu"
    r"|platform ?: ?osx-64|Darwin Kernel|/Library/Frameworks/",
    "windows": r"\b(?:0x)?c000001d|1073741795|3221225501|\\Lib\\+site-packages\\|\.pyd\b",
    "x86": _SELF_DESCRIPTION.format("x86_64|amd64", r"\w+-64")
    + r"|Code Type:\s+X86-64|GenuineIntel|AuthenticAMD|EXC_I386|\bfxsr\b",
}


def models_in(text: str) -> list[tuple[int, str]]:
    """Each CPU model that a text names, with where it stands."""
    labelled = [(match.start(), match[1]) for match in _LABELLED_MODEL.finditer(text)]
    found = labelled or [(match.start(), match[0]) for match in _BRAND.finditer(text)]
    return [(start, " ".join(model.split())) for start, model in found]


def marks_in(text: str) -> set[Kind]:
    """The kinds of machine of which a text bears marks."""
    return {kind for kind, marks in _KINDS.items() if re.search(marks, text, re.IGNORECASE)}


def kind_of(marks: Iterable[Kind]) -> Kind | None:
    """The machine that a report is from. One that shows x86-64 too is not taken to be Arm's."""
    found = set(marks)
    if found >= {"arm", "x86"}:
        found.remove("arm")
    return next((kind for kind in _KINDS if kind in found), None)
