"""Reading a log of any size, in stretches that overlap so that no message is cut in two."""

from __future__ import annotations

import codecs
import functools
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

from isaforge.base.errors import IsaforgeError
from isaforge.base.text import sniff_encoding

BLOCK_SIZE = 1 << 18
MARGIN = 8000

_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}[mK]")
_NOT_TEXT = re.compile(r"[\ufffd\x00-\x07\x0e-\x1a\x1c-\x1f]")
_HEAD_SIZE = 4096


@dataclass(frozen=True)
class Stretch:
    """A part of a log. What lies between `start` and `end` is in no other; the rest is context."""

    text: str
    start: int
    end: int
    first_line: int

    @functools.cached_property
    def lowered(self) -> str:
        # The dotted capital I is the one letter whose lower case is longer.
        return self.text.replace("\u0130", "I").lower()

    def line_at(self, position: int) -> int:
        return self.first_line + self.text.count("\n", 0, position)


def stretches(stream: BinaryIO, name: str, advance: Callable[[int], None]) -> Iterator[Stretch]:
    text, start, line = "", 0, 1
    for block in _decoded(stream, name, advance):
        if len(text) - start > 2 * MARGIN:
            end = len(text) - MARGIN
            yield Stretch(text, start, end, line)
            line += text.count("\n", 0, end - MARGIN)
            text, start = text[end - MARGIN :], MARGIN
        text += _COLOUR.sub("", block) if "\x1b" in block else block
    if not start and not text.strip():
        raise IsaforgeError(
            f"{name} is empty",
            "give the text of the error; the shell's own message enters no pipe, so for a crash "
            "use: isaforge run -- COMMAND",
        )
    yield Stretch(text, start, len(text), line)


def _decoded(stream: BinaryIO, name: str, advance: Callable[[int], None]) -> Iterator[str]:
    block = stream.read(BLOCK_SIZE)
    encoding = sniff_encoding(block)
    if _is_binary(block[:_HEAD_SIZE], encoding):
        raise IsaforgeError(
            f"{name} is binary data, not text",
            "unpack it if it is compressed; for a program or a package, use `isaforge audit`",
        )
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), True)
    while block:
        yield decoder.decode(block)
        advance(len(block))
        block = stream.read(BLOCK_SIZE)
    yield decoder.decode(b"", final=True)


def _is_binary(head: bytes, encoding: str) -> bool:
    """A log may hold some control characters and stray bytes. Compressed data is half such."""
    text = head.decode(encoding, "replace")
    return len(_NOT_TEXT.findall(text)) > len(text) / 4
