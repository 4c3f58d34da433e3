"""What the dynamic loader does with an ELF file: its symbols, relocations and constructors."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Iterator
from itertools import compress

from isaforge.binary.elf.headers import PF_W, Headers, holds_code, whole_rows
from isaforge.binary.elf.symbols import STT_GNU_IFUNC, SYMBOL_SIZE, SymbolTable
from isaforge.binary.image import CorruptBinaryError
from isaforge.binary.strings import string_at

ET_EXEC = 2

_NEEDED, _PLTRELSZ, _HASH, _STRTAB, _SYMTAB, _RELA, _RELASZ = 1, 2, 4, 5, 6, 7, 8
_STRSZ, _INIT, _SONAME, _JMPREL, _RELRSZ, _RELR = 10, 12, 14, 23, 35, 36
_INIT_ARRAYS = {".init_array": (25, 27), ".preinit_array": (32, 33)}
_GNU_HASH, _RELACOUNT, _FLAGS_1 = 0x6FFFFEF5, 0x6FFFFFF9, 0x6FFFFFFB
_DF_1_PIE = 0x8000000

_R_64, _R_COPY, _R_GLOB_DAT, _R_JUMP_SLOT, _R_RELATIVE, _R_IRELATIVE = 1, 5, 6, 7, 8, 37
_BY_SYMBOL = (_R_64, _R_COPY, _R_GLOB_DAT, _R_JUMP_SLOT)
_RELOCATION = struct.Struct("<QIIQ")


class Dynamic:
    """A static executable has no dynamic section; its own start-up code does the same work."""

    def __init__(self, headers: Headers) -> None:
        self._headers = headers
        tags = headers.dynamic_tags()
        self._tags = dict(tags)
        strings = self._table(_STRTAB, _STRSZ, "dynamic strings")
        self.needed = [string_at(strings, value) for tag, value in tags if tag == _NEEDED]
        self.soname = string_at(strings, self._tags[_SONAME]) if _SONAME in self._tags else None
        self.is_pie = bool(self._tags.get(_FLAGS_1, 0) & _DF_1_PIE)
        self.symbols = SymbolTable(self._symbol_rows(), strings)

        self.pointers = array("Q")
        self.imports: dict[int, int] = {}
        """By slot, the index of a symbol."""
        self.resolvers = {self.symbols.values[each] for each in self.symbols.defined(STT_GNU_IFUNC)}
        self._relocate()

    def constructors(self) -> list[int]:
        """The addresses of the functions that run when the file is loaded."""
        found = [self._tags[_INIT]] if _INIT in self._tags else []
        spans = [
            (self._tags.get(at), self._tags.get(size, 0)) for at, size in _INIT_ARRAYS.values()
        ]
        spans += [
            (section.address, section.size)
            for section in self._headers.sections
            if self._headers.name_of(section) in (*_INIT_ARRAYS, ".ctors")
        ]
        slots: set[int] = set()
        for address, size in spans:
            if address and self._headers.mapped(address, size, "constructors"):
                slots.update(range(address, address + size, 8))
        wanted = map(slots.__contains__, self.pointers[::2])
        return [*found, *compress(self.pointers[1::2], wanted)]

    def _table(self, address_tag: int, size_tag: int, what: str) -> memoryview:
        size = self._tags.get(size_tag, 0) if address_tag in self._tags else 0
        return self._headers.mapped(self._tags.get(address_tag, 0), size, what)

    def _symbol_rows(self) -> memoryview:
        if section := self._headers.section_named(".dynsym"):
            return self._headers.contents(section)
        if _SYMTAB not in self._tags:
            return self._headers.data[:0]
        rows = self._headers.mapped(self._tags[_SYMTAB], None, "dynamic symbols")
        return rows[: self._symbol_count() * SYMBOL_SIZE]

    def _symbol_count(self) -> int:
        """Without section headers, only a hash table tells how many symbols there are."""
        tag = _HASH if _HASH in self._tags else _GNU_HASH
        table = self._headers.mapped(self._tags.get(tag, 2**64), None, "hash table")
        words = whole_rows(table, 4).cast("I")
        try:
            if tag == _HASH:
                return words[1]
            buckets = 4 + 2 * words[2]
            chains = buckets + words[0]
            last = max(words[buckets:chains], default=0)
            while last >= words[1] and not words[chains + last - words[1]] & 1:
                last += 1
            return max(last + 1, words[1])
        except IndexError:
            raise CorruptBinaryError("ELF", "its hash table is cut off") from None

    def _relocate(self) -> None:
        table = whole_rows(self._table(_RELA, _RELASZ, "relocations"), _RELOCATION.size)
        # Linkers put the relative relocations first, and these can be copied without a loop.
        split = self._tags.get(_RELACOUNT, 0) * _RELOCATION.size
        relative = table[:split].cast("Q")
        self.pointers.frombytes(bytes(len(relative) // 3 * 16))
        self.pointers[0::2] = array("Q", relative[0::3].tobytes())
        self.pointers[1::2] = array("Q", relative[2::3].tobytes())
        self._apply(table[split:])
        self._apply(self._table(_JMPREL, _PLTRELSZ, "relocations"))
        if not self._tags and (section := self._headers.section_named(".rela.plt")):
            self._apply(self._headers.contents(section))
        for slot in _packed_slots(self._table(_RELR, _RELRSZ, "relocations")):
            target = int.from_bytes(self._headers.mapped(slot, 8, "relocations"), "little")
            self.pointers.extend([slot, target])
        if self._headers.type == ET_EXEC:
            self._find_fixed_pointers()

    def _apply(self, table: memoryview) -> None:
        values, sections = self.symbols.values, self.symbols.sections
        add, count = self.pointers.append, len(values)
        for slot, type, symbol, addend in _RELOCATION.iter_unpack(
            whole_rows(table, _RELOCATION.size)
        ):
            if type in _BY_SYMBOL and symbol < count:
                if sections[symbol] and type != _R_COPY:
                    add(slot)
                    add((values[symbol] + addend) % 2**64)
                else:
                    self.imports[slot] = symbol
            elif type in (_R_RELATIVE, _R_IRELATIVE):
                self.pointers.extend([slot, addend])
                if type == _R_IRELATIVE:
                    self.resolvers.add(addend)

    def _find_fixed_pointers(self) -> None:
        """At a fixed address pointers need no relocation, so take each word that could be one."""
        headers = self._headers
        low = min((each.address for each in headers.loads), default=0)
        high = max((each.address + each.memory_size for each in headers.loads), default=0)
        spans = {
            (each.address, each.size)
            for each in headers.sections
            if headers.name_of(each) == ".rodata" and not holds_code(each)
        }
        spans |= {(each.address, each.file_size) for each in headers.loads if each.flags & PF_W}
        relocated = {*self.imports, *self.pointers[::2]}
        for address, size in sorted(spans)[:8]:
            skip = -address % 8
            words = whole_rows(headers.mapped(address, size, "data")[skip:], 8).cast("Q")
            for slot, word in zip(range(address + skip, 2**64, 8), words, strict=False):
                if low <= word < high and slot not in relocated:
                    self.pointers.extend([slot, word])


def _packed_slots(table: memoryview) -> Iterator[int]:
    """DT_RELR: an even word is a slot, and an odd word a bitmap of the 63 words that follow."""
    following = 0
    for word in whole_rows(table, 8).cast("Q"):
        if word & 1:
            yield from (following + 8 * bit for bit in range(63) if word >> bit + 1 & 1)
            following += 63 * 8
        else:
            yield word
            following = word + 8
