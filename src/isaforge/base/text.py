"""Text as users save it, and text that is safe to show."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

from isaforge.base.errors import IsaforgeError

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_URL_SECRETS = (
    (r"(?<=://)[^/\s]+@", ""),
    (r"(://[^/\s]+)/t/[^/\s]+", r"\1"),
    (r"(://[^\s?]+)\?[^\s'\"]+", r"\1"),
)


def sniff_encoding(head: bytes) -> str:
    """The encoding of a text that begins with `head`."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0:400:2], head[1:400:2]
    if odd.count(0) > len(odd) / 2 and 0 not in even:
        return "utf-16-le"
    if even.count(0) > len(even) / 2 and 0 not in odd:
        return "utf-16-be"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def decode(data: bytes) -> str:
    """Decode text in any common encoding, with every line end as a line feed."""
    text = data.decode(sniff_encoding(data), errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    """Read and `decode` a file that the user named."""
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise IsaforgeError(
            f"cannot read {path}: {error.strerror}", "check the path and its permissions"
        ) from error


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal. Tabs and line feeds stay."""
    return re.sub(_UNPRINTABLE, lambda match: ascii(match[0])[1:-1], text)


def redact(text: str) -> str:
    """Take passwords, conda tokens and query strings out of every URL in `text`."""
    for pattern, replacement in _URL_SECRETS:
        text = re.sub(pattern, replacement, text)
    return text


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """`1 package`, `10,000 packages`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
