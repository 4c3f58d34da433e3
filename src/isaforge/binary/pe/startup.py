"""What runs when Windows loads a PE file.

The format names only an entry point and the TLS callbacks. Constructors are in tables that the C
runtime walks, so they are found by the shape that MSVC's and MinGW's runtimes give those tables.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count, takewhile

from isaforge.binary.image import Entry
from isaforge.binary.pe.headers import Directory, PeFile

# lea rdx, [last]; lea rcx, [first]; call _initterm
_INITTERM_CALL = re.compile(rb"\x48\x8d\x15(....)\x48\x8d\x0d(....)(?:\xe8|\xff\x15)", re.DOTALL)
_LIST_HEAD = (1 << 64) - 1


@dataclass(frozen=True)
class Startup:
    entries: tuple[Entry, ...]
    tables_begin: int | None
    """Where MinGW's lists are. GNU ld ends the text section with them."""


def find_startup(pe: PeFile, pointers: Mapping[int, int]) -> Startup:
    mingw_list = _mingw_list(pe, pointers)
    slots = [
        *_tls_callback_slots(pe, pointers),
        *_crt_section_slots(pe, pointers),
        *_initterm_slots(pe, pointers),
        *(_run_of_pointers(mingw_list + 8, pointers) if mingw_list else ()),
    ]
    constructors = dict.fromkeys(filter(pe.is_code, (pointers[slot] for slot in slots)))
    entries = [Entry(address, "constructor") for address in constructors]
    if pe.entry_point:
        entries.append(Entry(pe.base + pe.entry_point, "start"))
    return Startup(tuple(entries), mingw_list)


def _run_of_pointers(first: int, pointers: Mapping[int, int]) -> list[int]:
    return list(takewhile(pointers.__contains__, count(first, 8)))


def _tls_callback_slots(pe: PeFile, pointers: Mapping[int, int]) -> list[int]:
    directory = pe.directory(Directory.TLS)
    return (
        _run_of_pointers(struct.unpack_from("<24xQ", directory)[0], pointers) if directory else []
    )


def _crt_section_slots(pe: PeFile, pointers: Mapping[int, int]) -> Iterator[int]:
    """The runtime's tables, where the linker left them in a section of their own."""
    for section in pe.sections:
        if section.name == ".CRT":
            stored = section.addresses[: len(section.contents) : 8]
            yield from filter(pointers.__contains__, stored)


def _initterm_slots(pe: PeFile, pointers: Mapping[int, int]) -> Iterator[int]:
    """MSVC's tables: nothing but functions and gaps, from one null to another."""
    for section in pe.sections:
        for call in _INITTERM_CALL.finditer(section.contents) if section.executable else ():
            here = section.addresses.start + call.start()
            last = here + 7 + int.from_bytes(call[1], "little", signed=True)
            first = here + 14 + int.from_bytes(call[2], "little", signed=True)
            if _holds(pe, first, 0) and _holds(pe, last, 0) and (last - first) % 8 == 0:
                slots = range(first, last, 8)
                if all(pe.is_code(pointers.get(at, 0)) or _holds(pe, at, 0) for at in slots):
                    yield from filter(pointers.__contains__, slots)


def _mingw_list(pe: PeFile, pointers: Mapping[int, int]) -> int | None:
    """The address of `__CTOR_LIST__`: -1, functions and 0, and then the destructors' -1."""
    for head in set(pointers.values()):
        if head % 8 == 0 and _holds(pe, head, _LIST_HEAD):
            end = head + 8 + 8 * len(_run_of_pointers(head + 8, pointers))
            if _holds(pe, end, 0) and _holds(pe, end + 8, _LIST_HEAD):
                return head
    return None


def _holds(pe: PeFile, address: int, value: int) -> bool:
    if pe.section_of(address) is None:
        return False
    return pe.at(address - pe.base)[:8] == value.to_bytes(8, "little")
