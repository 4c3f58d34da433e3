"""The files in a wheel and their RECORD: the same members always give the same bytes."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import shutil
import stat
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from isaforge.artifacts.archive import as_stored, chunks_of, zip_chunks
from isaforge.artifacts.members import one_line
from isaforge.base.errors import IsaforgeError

# A signature is of the old RECORD, so it cannot stay.
_SIGNATURES = ("RECORD.jws", "RECORD.p7s")
BUILD_AGAIN = "build or download it again"


@dataclass(frozen=True)
class _Packed:
    archive: zipfile.ZipFile
    info: zipfile.ZipInfo


@dataclass(frozen=True)
class ZipEntry:
    """The content of one file in a wheel."""

    source: bytes | Path | _Packed
    digest: str
    """SHA-256, as RECORD spells it."""
    size: int
    executable: bool = False

    @classmethod
    def of(cls, content: str | bytes | Path, *, executable: bool = False) -> ZipEntry:
        source = content.encode() if isinstance(content, str) else content
        return cls(source, *_measure(_chunks(source)), executable)

    def read(self) -> bytes:
        return b"".join(_chunks(self.source))

    def extract(self, path: Path) -> None:
        with path.open("wb") as stream:
            stream.writelines(_chunks(self.source))


def recorded_files(archive: zipfile.ZipFile, dist_info: str, path: Path) -> dict[str, ZipEntry]:
    """A wheel's files but RECORD, held to it so that a new one never vouches for damage."""
    members = {
        info.filename: _member(archive, info) for info in archive.infolist() if not info.is_dir()
    }
    for required in ("METADATA", "WHEEL", "RECORD"):
        if f"{dist_info}/{required}" not in members:
            raise IsaforgeError(f"{path} has no {dist_info}/{required}", BUILD_AGAIN)
    record = members.pop(f"{dist_info}/RECORD")
    for signature in _SIGNATURES:
        members.pop(f"{dist_info}/{signature}", None)
    if altered := _altered(record.read(), members):
        raise IsaforgeError(
            f"{path} does not match its RECORD: {one_line(', '.join(altered[:5]))} changed",
            f"{BUILD_AGAIN}; if you edited it, pack it with `wheel pack`",
        )
    return members


def write_wheel(path: Path, dist_info: str, members: Mapping[str, ZipEntry]) -> None:
    """Write members and their RECORD, in a fixed order and with a fixed date."""
    names = sorted(members, key=lambda name: (name.startswith(f"{dist_info}/"), name))
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    rows.writerows((name, f"sha256={members[name].digest}", members[name].size) for name in names)
    rows.writerow((f"{dist_info}/RECORD", "", ""))
    with path.open("wb") as stream, zipfile.ZipFile(stream, "w") as archive:
        for name in names:
            _write_member(archive, stream, name, members[name])
        _write_member(archive, stream, f"{dist_info}/RECORD", ZipEntry.of(record.getvalue()))


def _write_member(archive: zipfile.ZipFile, stream: IO[bytes], name: str, member: ZipEntry) -> None:
    info = zipfile.ZipInfo(name)
    info.create_system = 3  # Unix, wherever we run: the permissions below are Unix's.
    info.external_attr = (stat.S_IFREG | (0o755 if member.executable else 0o644)) << 16
    info.compress_type, info.file_size = zipfile.ZIP_DEFLATED, member.size
    source = member.source
    if not isinstance(source, _Packed) or source.info.compress_type != zipfile.ZIP_DEFLATED:
        with archive.open(info, "w") as target:
            target.writelines(_chunks(source))
        return
    # Deflating a large library again takes a minute, and zipfile has no call that copies one.
    info.CRC, info.compress_size = source.info.CRC, source.info.compress_size
    info.header_offset = stream.tell()
    stream.write(info.FileHeader())
    with source.archive.open(as_stored(source.info)) as deflated:
        shutil.copyfileobj(deflated, stream)
    archive.filelist.append(info)
    archive.start_dir = stream.tell()


def _member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> ZipEntry:
    source = _Packed(archive, info)
    return ZipEntry(source, *_measure(_chunks(source)), bool(info.external_attr >> 16 & 0o111))


def _chunks(source: bytes | Path | _Packed) -> Iterator[bytes]:
    if isinstance(source, _Packed):
        yield from zip_chunks(source.archive, source.info)
    elif isinstance(source, Path):
        with source.open("rb") as stream:
            yield from chunks_of(stream)
    else:
        yield source


def _measure(chunks: Iterable[bytes]) -> tuple[str, int]:
    digest, size = hashlib.sha256(), 0
    for chunk in chunks:
        digest.update(chunk)
        size += len(chunk)
    return base64.urlsafe_b64encode(digest.digest()).rstrip(b"=").decode(), size


def _altered(record: bytes, members: Mapping[str, ZipEntry]) -> list[str]:
    """The members that RECORD gives another SHA-256. As for pip, it need not list them all."""
    rows = csv.reader(record.decode(errors="replace").splitlines())
    recorded = {row[0]: row[1].rstrip("=") for row in rows if len(row) > 1}
    return [
        name
        for name, member in members.items()
        if recorded.get(name, "").startswith("sha256=")
        and recorded[name] != f"sha256={member.digest}"
    ]
