"""Telling binaries by their content, and reading one of any format."""

from __future__ import annotations

import mmap
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.binary.image import Image

HEAD_SIZE = 4096
"""How much of a file `is_binary` wants to see."""

Contents = bytes | bytearray | memoryview | mmap.mmap

_THIN_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xfe\xed\xfa\xcf", b"\xfe\xed\xfa\xce")
_UNIVERSAL = (b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")
# A Java class has the same magic, and a version of 45 or more where the number of slices would be.
_MOST_SLICES = 30


def is_binary(head: bytes) -> bool:
    """Whether a file that begins with `head` is an executable, a library or an ELF object."""
    return _format_of(head) is not None


def read_image(contents: Contents) -> Image:
    data = memoryview(contents)
    match _format_of(bytes(data[:HEAD_SIZE])):
        case "ELF":
            from isaforge.binary.elf.reader import read_elf

            return read_elf(data)
        case "PE":
            from isaforge.binary.pe.reader import read_pe

            return read_pe(data)
        case "Mach-O":
            from isaforge.binary.macho.reader import read_macho

            return read_macho(data)
    raise IsaforgeError("not an ELF, PE or Mach-O file")


def map_file(path: Path) -> Contents:
    """A file's contents, of which only the parts that are used get read."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.read(1) else b""


def _format_of(head: bytes) -> str | None:
    if head.startswith(b"\x7fELF"):
        return "ELF"
    if head.startswith(_THIN_MACH_O):
        return "Mach-O"
    if head.startswith(_UNIVERSAL) and 0 < int.from_bytes(head[4:8]) <= _MOST_SLICES:
        return "Mach-O"
    if head.startswith(b"MZ") and len(head) >= 64:
        signature_at = int.from_bytes(head[60:64], "little")
        signature = head[signature_at : signature_at + 4]
        cut_off = 64 <= signature_at < 1024 and len(signature) < 4
        if signature == b"PE\0\0" or cut_off:
            return "PE"
    return None
