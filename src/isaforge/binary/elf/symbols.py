"""ELF symbol tables. They can hold a million long names, so a name is decoded only on demand."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import compress

from isaforge.binary.elf.headers import whole_rows
from isaforge.binary.strings import string_at

SYMBOL_SIZE = 24
STT_OBJECT, STT_FUNC, STT_GNU_IFUNC = 1, 2, 10
CODE_TYPES = (STT_FUNC, STT_GNU_IFUNC)


class SymbolTable:
    """The columns of a symbol table, each a view of the file."""

    def __init__(self, table: memoryview, strings: memoryview) -> None:
        table = whole_rows(table, SYMBOL_SIZE)
        self._strings = strings
        self._info = table[4::SYMBOL_SIZE]
        self.name_offsets = table.cast("I")[0::6]
        self.sections = table.cast("H")[3::12]
        self.values = table.cast("Q")[1::3]
        self.sizes = table.cast("Q")[2::3]

    def __len__(self) -> int:
        return len(self.values)

    def name(self, index: int) -> str:
        return string_at(self._strings, self.name_offsets[index])

    def type(self, index: int) -> int:
        return self._info[index] & 15

    def defined(self, type: int) -> list[int]:
        """The indexes of the symbols of one type that this file defines."""
        flags = self._info.tobytes().translate(bytes(info & 15 == type for info in range(256)))
        sections = self.sections
        return [index for index in compress(range(len(self)), flags) if sections[index]]

    def named(self, addresses: Collection[int], *types: int) -> Iterator[tuple[int, str]]:
        """The address and the name of each symbol of these types that is defined at one."""
        rows = range(len(self) if addresses else 0)
        for index in compress(rows, map(set(addresses).__contains__, self.values)):
            if self.sections[index] and self.type(index) in types:
                yield self.values[index], self.name(index)

    def addresses_matching(self, pattern: bytes) -> list[int]:
        """The addresses of the defined symbols whose names begin as `pattern` does."""
        offsets = {found.start() for found in re.finditer(pattern, self._strings)}
        rows = range(len(self) if offsets else 0)
        wanted = compress(rows, map(offsets.__contains__, self.name_offsets))
        return [self.values[index] for index in wanted if self.sections[index]]


class NamesByAddress(Mapping[int, str]):
    def __init__(self, symbols: SymbolTable, indexes: Mapping[int, int]) -> None:
        self._symbols, self._indexes = symbols, indexes

    def __getitem__(self, address: int) -> str:
        return self._symbols.name(self._indexes[address])

    def __contains__(self, address: object) -> bool:
        return address in self._indexes

    def __iter__(self) -> Iterator[int]:
        return iter(self._indexes)

    def __len__(self) -> int:
        return len(self._indexes)
