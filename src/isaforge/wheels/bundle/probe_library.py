"""The CPU probe as an ELF extension module, linked here so that bundling needs no compiler.

Loading it takes a tenth of the time that importing `ctypes` does, and needs no memory that is both
writable and executable. It never becomes a module: a module's definition is laid out differently
in different builds of Python, so it hands over its answer in an exception, as if written

    PyObject *PyInit_probe(void) {
        static char answer[SIZE];
        probe(answer);
        PyErr_SetObject(PyExc_LookupError, PyBytes_FromStringAndSize(answer, SIZE));
        return NULL;
    }
"""

from __future__ import annotations

import struct
from typing import NamedTuple

from isaforge.wheels.bundle.probe import Probe, assemble, dword

_IMPORTS = ("PyBytes_FromStringAndSize", "PyExc_LookupError", "PyErr_SetObject")
_EXPORT = "PyInit_probe"

# Addresses, which are also offsets in the file: a page to execute, then a page to write.
_HASH, _SYMBOLS, _STRINGS, _RELOCATIONS, _PROBE, _INIT = 0x200, 0x240, 0x300, 0x380, 0x400, 0xF00
_PAGE = _DYNAMIC = 0x1000
_GOT, _ANSWER, _END = 0x1100, 0x1120, 0x1200
_SECTION_NAMES, _SECTION_HEADERS = _END, 0x1280

# Numbers from elf.h.
_PT_LOAD, _PT_DYNAMIC, _PT_GNU_STACK = 1, 2, 0x6474E551
_PF_RX, _PF_RW = 5, 6
_SHT_PROGBITS, _SHT_STRTAB, _SHT_RELA, _SHT_HASH, _SHT_DYNAMIC, _SHT_DYNSYM = 1, 3, 4, 5, 6, 11
_SHF_A, _SHF_WA, _SHF_AX = 2, 3, 6
_DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_RELA, _DT_RELASZ, _DT_RELAENT, _DT_STRSZ = (
    4,
    5,
    6,
    7,
    8,
    9,
    10,
)
_DT_SYMENT = 11
_GLOBAL, _GLOBAL_FUNCTION = 0x10, 0x12
_R_X86_64_GLOB_DAT = 6
_ET_DYN, _EM_X86_64 = 3, 62

_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SEGMENT = struct.Struct("<IIQQQQQQ")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QQq")
_TAG = struct.Struct("<QQ")

# Where those that others refer to stand in the list of sections, which counts from 1.
_DYNSTR, _DYNSYM, _TEXT = 1, 2, 3


class _Section(NamedTuple):
    name: str
    kind: int
    flags: int
    address: int
    content: bytes
    link: int = 0
    entry_size: int = 0


def probe_library(probe: Probe) -> bytes:
    sections = _sections(probe)
    names = _string_table([*(section.name for section in sections), ".shstrtab"])
    sections.append(_Section(".shstrtab", _SHT_STRTAB, 0, _SECTION_NAMES, names))
    image = bytearray(_SECTION_HEADERS + _SECTION.size)
    headers = _headers(sections)
    image[: len(headers)] = headers
    for section in sections:
        image[section.address : section.address + len(section.content)] = section.content
        image += _section_header(section, names)
    return bytes(image)


def _sections(probe: Probe) -> list[_Section]:
    strings = _string_table([*_IMPORTS, _EXPORT])
    init = _init_function(probe.answer_size)
    text = probe.code().ljust(_INIT - _PROBE, b"\xcc") + init
    symbols = [bytes(_SYMBOL.size)]
    symbols += [_SYMBOL.pack(_find(name, strings), _GLOBAL, 0, 0, 0, 0) for name in _IMPORTS]
    symbols += [_SYMBOL.pack(_find(_EXPORT, strings), _GLOBAL_FUNCTION, 0, _TEXT, _INIT, len(init))]
    # One bucket, which holds the export, and a chain that ends at once for every symbol.
    hashes = struct.pack("<III", 1, len(symbols), len(symbols) - 1) + bytes(4 * len(symbols))
    relocations = b"".join(
        _RELOCATION.pack(_slot(name), number << 32 | _R_X86_64_GLOB_DAT, 0)
        for number, name in enumerate(_IMPORTS, start=1)
    )
    tags = {
        _DT_HASH: _HASH,
        _DT_STRTAB: _STRINGS,
        _DT_STRSZ: len(strings),
        _DT_SYMTAB: _SYMBOLS,
        _DT_SYMENT: _SYMBOL.size,
        _DT_RELA: _RELOCATIONS,
        _DT_RELASZ: len(relocations),
        _DT_RELAENT: _RELOCATION.size,
    }
    dynamic = b"".join(_TAG.pack(*tag) for tag in tags.items()) + bytes(_TAG.size)
    return [
        _Section(".dynstr", _SHT_STRTAB, _SHF_A, _STRINGS, strings),
        _Section(
            ".dynsym", _SHT_DYNSYM, _SHF_A, _SYMBOLS, b"".join(symbols), _DYNSTR, _SYMBOL.size
        ),
        _Section(".text", _SHT_PROGBITS, _SHF_AX, _PROBE, text),
        _Section(".hash", _SHT_HASH, _SHF_A, _HASH, hashes, _DYNSYM, 4),
        _Section(
            ".rela.dyn", _SHT_RELA, _SHF_A, _RELOCATIONS, relocations, _DYNSYM, _RELOCATION.size
        ),
        _Section(".dynamic", _SHT_DYNAMIC, _SHF_WA, _DYNAMIC, dynamic, _DYNSTR, _TAG.size),
        _Section(".data", _SHT_PROGBITS, _SHF_WA, _GOT, bytes(_END - _GOT)),
    ]


def _init_function(answer_size: int) -> bytes:
    instructions: list[tuple[str, int | None]] = [
        ("50", None),  # push rax, to align the stack
        ("488d3d", _ANSWER),  # lea rdi, [answer]
        ("e8", _PROBE),  # call probe, which keeps rdi
        ("be" + dword(answer_size), None),  # mov esi, SIZE
        ("ff15", _slot("PyBytes_FromStringAndSize")),  # call
        ("4889c6", None),  # mov rsi, rax
        ("488b3d", _slot("PyExc_LookupError")),  # mov rdi, its address
        ("488b3f", None),  # mov rdi, [rdi]
        ("ff15", _slot("PyErr_SetObject")),  # call
        ("31c0", None),  # xor eax, eax
        ("59", None),  # pop rcx
        ("c3", None),  # ret
    ]
    code = b""
    for opcode, target in instructions:
        code = assemble(code, opcode)
        if target is not None:
            code = assemble(code, dword(target - (_INIT + len(code) + 4)))
    return code


def _headers(sections: list[_Section]) -> bytes:
    dynamic = next(section for section in sections if section.kind == _SHT_DYNAMIC)
    segments = [
        _segment(_PT_LOAD, _PF_RX, 0, _PAGE),
        _segment(_PT_LOAD, _PF_RW, _PAGE, _END - _PAGE),
        _segment(_PT_DYNAMIC, _PF_RW, _DYNAMIC, len(dynamic.content)),
        # Without this one, glibc would make the stack executable, or refuse the library.
        _segment(_PT_GNU_STACK, _PF_RW, 0, 0),
    ]
    identity = (b"\x7fELF\x02\x01\x01", _ET_DYN, _EM_X86_64, 1)
    places = (0, _HEADER.size, _SECTION_HEADERS, 0)
    sizes = (_HEADER.size, _SEGMENT.size, len(segments), _SECTION.size, len(sections) + 1)
    return _HEADER.pack(*identity, *places, *sizes, len(sections)) + b"".join(segments)


def _segment(kind: int, flags: int, address: int, size: int) -> bytes:
    alignment = _PAGE if kind == _PT_LOAD else 8
    return _SEGMENT.pack(kind, flags, address, address, address, size, size, alignment)


def _section_header(section: _Section, names: bytes) -> bytes:
    what = (_find(section.name, names), section.kind, section.flags)
    where = (section.address if section.flags else 0, section.address, len(section.content))
    first_global = int(section.kind == _SHT_DYNSYM)
    return _SECTION.pack(*what, *where, section.link, first_global, 8, section.entry_size)


def _slot(name: str) -> int:
    return _GOT + 8 * _IMPORTS.index(name)


def _string_table(names: list[str]) -> bytes:
    return "\0".join(["", *names, ""]).encode()


def _find(name: str, table: bytes) -> int:
    return table.index(f"\0{name}\0".encode()) + 1
