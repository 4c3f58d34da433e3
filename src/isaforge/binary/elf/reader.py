"""ELF files, as images."""

from __future__ import annotations

import re
import struct
from array import array
from collections.abc import Collection, Iterator
from itertools import chain

from isaforge.binary.cuda import CUDA_SECTIONS
from isaforge.binary.elf import headers as elf
from isaforge.binary.elf.dynamic import ET_EXEC, Dynamic
from isaforge.binary.elf.frames import unwind_bounds
from isaforge.binary.elf.headers import Headers
from isaforge.binary.elf.symbols import (
    CODE_TYPES,
    STT_FUNC,
    STT_OBJECT,
    NamesByAddress,
    SymbolTable,
)
from isaforge.binary.image import (
    MODULE_ENTRIES,
    X86_64,
    CorruptBinaryError,
    Entry,
    Image,
    Kind,
    Region,
)
from isaforge.isa.features import level_features

_MACHINES = {
    3: "i386",
    8: "mips",
    20: "ppc",
    21: "ppc64",
    22: "s390x",
    40: "arm",
    62: X86_64,
    183: "aarch64",
    190: "cuda",
    224: "amdgpu",
    243: "riscv",
    247: "bpf",
    258: "loongarch",
}
_PLT = re.compile(rb"(\xf3\x0f\x1e\xfa)?\xf2?\xff[\x25\x35]")
_ET_REL, _ET_DYN = 1, 3
_NT_GNU_PROPERTY, _X86_ISA_1_NEEDED = 5, 0xC0008002


def read_elf(data: memoryview) -> Image:
    architecture, type = _identify(data)
    if architecture != X86_64:
        return Image("ELF", architecture, "executable" if type == ET_EXEC else "library", data)
    headers = Headers(data)
    cuda = tuple(
        headers.contents(each)
        for each in headers.sections
        if headers.name_of(each) in CUDA_SECTIONS
    )
    if type == _ET_REL and headers.has_code:
        return _object_file(headers, cuda)
    if type not in (ET_EXEC, _ET_DYN) or not headers.has_code:
        return Image("ELF", X86_64, "object", data, cuda_sections=cuda)
    if not headers.loads:
        raise CorruptBinaryError("ELF", "it has no segment to load")
    try:
        return _linked_file(headers, cuda)
    except OverflowError:
        raise CorruptBinaryError("ELF", "an address in it is out of range") from None


def function_at(data: memoryview, offset: int) -> str | None:
    """The name of the function that holds a file offset, reading no more than the symbols."""
    headers = Headers(data)
    for segment in headers.loads:
        if 0 <= offset - segment.offset < segment.file_size:
            address = segment.address + offset - segment.offset
            for symbols in _symbol_tables(headers):
                for index in symbols.defined(STT_FUNC):
                    if 0 <= address - symbols.values[index] < symbols.sizes[index]:
                        return symbols.name(index)
    return None


def _identify(data: memoryview) -> tuple[str, int]:
    if len(data) < 52:
        raise CorruptBinaryError("ELF", "the file ends before the end of its header")
    word_size, byte_order = data[4], data[5]
    if word_size not in (1, 2) or byte_order not in (1, 2):
        raise CorruptBinaryError("ELF", "its header names no word size or byte order")
    type, machine = struct.unpack_from("<HH" if byte_order == 1 else ">HH", data, 16)
    architecture = _MACHINES.get(machine, f"machine {machine}")
    return "x32" if architecture == X86_64 and word_size == 1 else architecture, type


def _linked_file(headers: Headers, cuda: tuple[memoryview, ...]) -> Image:
    dynamic = Dynamic(headers)
    symbols = dynamic.symbols
    kind = _kind(headers, dynamic)
    exported = symbols.defined(STT_FUNC)
    imported = {index: symbols.name(index) for index in set(dynamic.imports.values())}
    entries = [Entry(address, "constructor") for address in dynamic.constructors()]
    if kind == "executable":
        entries.append(Entry(headers.entry, "start"))
    else:
        modules = symbols.addresses_matching("|".join(MODULE_ENTRIES).encode())
        entries += [Entry(address, "module") for address in modules]

    def name_functions(addresses: Collection[int]) -> dict[int, str]:
        return dict(next(_symbol_tables(headers), symbols).named(addresses, *CODE_TYPES))

    return Image(
        "ELF",
        X86_64,
        kind,
        headers.data,
        code=_code(headers),
        segments=tuple(Region(each.address, each.file_size, each.offset) for each in headers.loads),
        variables=tuple(_variables(headers)),
        functions=_functions(headers),
        pointers=dynamic.pointers,
        imports={slot: imported[index] for slot, index in dynamic.imports.items()},
        exports=NamesByAddress(symbols, {symbols.values[index]: index for index in exported}),
        entries=tuple(entries),
        resolvers=tuple(sorted(dynamic.resolvers)),
        name_functions=name_functions,
        name_variables=lambda addresses: dict(symbols.named(addresses, STT_OBJECT)),
        aliases=lambda addresses: (name for _, name in symbols.named(addresses, *CODE_TYPES)),
        strings=_strings(headers),
        soname=dynamic.soname,
        needed=tuple(name.rpartition("/")[2] for name in dynamic.needed),
        declared=level_features(max(_noted_level(headers), _go_level(headers))),
        cuda_sections=cuda,
        unanalysed=_packed(headers),
    )


def _object_file(headers: Headers, cuda: tuple[memoryview, ...]) -> Image:
    """Its sections have no addresses yet, so offsets in the file stand in for them."""
    names, bounds = {}, array("Q")
    for symbols in _symbol_tables(headers):
        for index in symbols.defined(STT_FUNC):
            if symbols.sections[index] < len(headers.sections):
                start = headers.sections[symbols.sections[index]].offset + symbols.values[index]
                if start + symbols.sizes[index] <= len(headers.data):
                    names[start] = symbols.name(index)
                    bounds.extend([start, start + symbols.sizes[index]])
    code = [each for each in headers.sections if elf.holds_code(each)]
    return Image(
        "ELF",
        X86_64,
        "object",
        headers.data,
        code=tuple(Region(each.offset, each.size, each.offset) for each in code),
        functions=bounds,
        exports=names,
        cuda_sections=cuda,
    )


def _kind(headers: Headers, dynamic: Dynamic) -> Kind:
    interpreted = headers.segments_of(elf.PT_INTERP) and not dynamic.soname
    return "executable" if headers.type == ET_EXEC or dynamic.is_pie or interpreted else "library"


def _code(headers: Headers) -> tuple[Region, ...]:
    sections = [each for each in headers.sections if elf.holds_code(each)]
    return tuple(Region(each.address, each.size, each.offset) for each in sections) or tuple(
        Region(each.address, each.file_size, each.offset)
        for each in headers.loads
        if each.flags & elf.PF_X
    )


def _variables(headers: Headers) -> Iterator[range]:
    """The writable segments, less the part that the loader makes read-only when it is done."""
    frozen = headers.segments_of(elf.PT_GNU_RELRO)
    for segment in headers.loads:
        if segment.flags & elf.PF_W:
            start, end = segment.address, segment.address + segment.memory_size
            thawed = (
                each.address + each.memory_size for each in frozen if start <= each.address < end
            )
            yield range(max(thawed, default=start), end)


def _functions(headers: Headers) -> array[int]:
    bounds = unwind_bounds(headers)
    # One record covers all the stubs of a PLT, and each of them must be a function of its own.
    rows = range(0, len(bounds), 2)
    for row in sorted({*rows[:4], *rows[-4:]}, reverse=True):
        code = (each for each in _code(headers) if each.address <= bounds[row] < each.end)
        offsets = (each.offset + bounds[row] - each.address for each in code)
        if any(_PLT.match(headers.data, offset) for offset in offsets):
            del bounds[row : row + 2]
    if len(bounds) < 32:  # at most those of the C runtime: the rest was built without such tables
        for symbols in _symbol_tables(headers):
            sized = [index for index in symbols.defined(STT_FUNC) if symbols.sizes[index]]
            spans = ((symbols.values[i], symbols.values[i] + symbols.sizes[i]) for i in sized)
            bounds.extend(chain.from_iterable(span for span in spans if span[1] < 2**64))
    return bounds


def _symbol_tables(headers: Headers) -> Iterator[SymbolTable]:
    """The full table, unless it was stripped, and then the dynamic one."""
    for name in (".symtab", ".dynsym"):
        section = headers.section_named(name)
        if section and section.link < len(headers.sections):
            strings = headers.contents(headers.sections[section.link])
            yield SymbolTable(headers.contents(section), strings)


def _noted_level(headers: Headers) -> int:
    """The level in the ISA note, below which glibc refuses to load the file."""
    needed = 0
    pattern = re.escape(struct.pack("<II", _X86_ISA_1_NEEDED, 4)) + b"(.{4})"
    owner = struct.pack("<I", _NT_GNU_PROPERTY) + b"GNU\0"
    for segment in headers.segments_of(elf.PT_NOTE):
        notes = headers.data[segment.offset : segment.offset + min(segment.file_size, 4096)]
        if found := re.search(pattern, bytes(notes).partition(owner)[2], re.DOTALL):
            needed |= found[1][0] & 15
    return needed.bit_length() or 1


def _go_level(headers: Headers) -> int:
    """The level that Go built for, below which its runtime refuses to start."""
    section = headers.section_named(".go.buildinfo")
    found = section and re.search(rb"\tGOAMD64=v([1-4])\n", headers.contents(section))
    return int(found[1]) if found else 1


def _strings(headers: Headers) -> tuple[Region, ...]:
    section = headers.section_named(".rodata")
    return (Region(section.address, section.size, section.offset),) if section else ()


def _packed(headers: Headers) -> tuple[str, ...]:
    if not headers.sections and b"UPX!" in bytes(headers.data[:1024]):
        return ("it is packed with UPX, so its code is out of sight: unpack it with `upx -d`",)
    return ()
