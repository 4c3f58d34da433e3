"""Text as users save it, and text that is safe to show."""

from __future__ import annotations

import re
from pathlib import Path

from isaforge.base.errors import IsaforgeError

_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_URL_SECRETS = (
    (r"(?<=://)[^/\s]+@", ""),
    (r"(://[^/\s]+)/t/[^/\s]+", r"\1"),
    (r"(://[^\s?]+)\?[^\s'\"]+", r"\1"),
)


def sniff_encoding(head: bytes) -> str:
    """The encoding of a text that begins with `head`."""
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    guess = chardet.detect(head, encoding_era=era, max_bytes=len(head) + 1, prefer_superset=True)
    return guess["encoding"] or "utf-8"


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
