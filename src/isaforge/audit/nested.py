"""Code that an artifact carries packed: in a wheel, a jar or a compressed file of its own.

Whether the package ever unpacks and runs it cannot be told. So it does not count towards what
the package requires, and leaves the verdict unsure unless it is found to require nothing.
"""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Callable

from isaforge.artifacts.archive import ARCHIVE_FAULTS, is_plainly_packed
from isaforge.artifacts.members import HEAD_BYTES
from isaforge.audit.artifact import Gap
from isaforge.audit.results import BinaryAudit
from isaforge.base.errors import IsaforgeError
from isaforge.binary.formats import is_binary
from isaforge.isa.features import display

_COMPRESSED_BINARY = re.compile(r"\.(so(\.\d+)*|pyd|dll|dylib|exe)\.(gz|bz2|xz|zst|lz4|lzma|br)$")
_MOST_BYTES = 512 << 20


def gap_in(name: str, head: bytes) -> Gap | None:
    """For a member that is no binary, and yet plainly holds native code."""
    if head.startswith((b"!<arch>\n", b"!<thin>\n")):
        return Gap(name, "static", "a static library, which is not analysed")
    if _COMPRESSED_BINARY.search(name):
        return Gap(name, "packed", "a compressed binary, which is not unpacked")
    return None


def is_nested_zip(name: str, head: bytes) -> bool:
    """Many data formats are zips too, so the name has to agree."""
    return head.startswith(b"PK\3\4") and name.endswith((".whl", ".egg", ".jar", ".zip"))


def gap_in_zip(
    name: str, data: memoryview, audit: Callable[[memoryview], BinaryAudit]
) -> Gap | None:
    if len(data) > _MOST_BYTES:
        return Gap(name, "packed", "an archive that is too large to look into")
    try:
        doubt = _doubt(zipfile.ZipFile(io.BytesIO(data)), audit)
    except (*ARCHIVE_FAULTS, OSError, ValueError):
        return None  # damaged test data, from which nothing can load code either
    return Gap(name, "packed", f"an archive in which {doubt}") if doubt else None


def _doubt(archive: zipfile.ZipFile, audit: Callable[[memoryview], BinaryAudit]) -> str | None:
    left = _MOST_BYTES
    for info in archive.infolist():
        if not is_plainly_packed(info):
            return f"{info.filename} is packed in a way that is not read"
        with archive.open(info) as stream:
            head = stream.read(HEAD_BYTES)
            if not is_binary(head):
                continue
            if (left := left - info.file_size) < 0:
                return "there is too much code to look at"
            data = head + stream.read(info.file_size)
        try:
            binary = audit(memoryview(data))
        except IsaforgeError:
            return f"{info.filename} is damaged"
        if binary.requires:
            return f"{info.filename} requires {display(binary.requires)}, if it is ever run"
    return None
