"""Pointing an ELF file at the new names of its libraries."""

from __future__ import annotations

import tempfile
from pathlib import Path

from isaforge.artifacts.wheel_files import ZipEntry
from isaforge.base.errors import IsaforgeError
from isaforge.base.process import run
from isaforge.base.programs import require_program
from isaforge.wheels.bundle.layout import StoredBinary


def relinked(binary: StoredBinary, scratch: Path) -> ZipEntry:
    """Libraries keep their sonames, so whatever asks for one by soname gets the one in use."""
    if not binary.relink:
        return binary.member
    copy = Path(tempfile.mkdtemp(dir=scratch), "binary")
    binary.member.extract(copy)
    replacements = []
    for needed in _patchelf(binary, copy, "--print-needed").splitlines():
        folder, slash, name = needed.rpartition("/")
        if name in binary.relink:
            replacements += ["--replace-needed", needed, folder + slash + binary.relink[name]]
    _patchelf(binary, copy, *replacements)
    return ZipEntry.of(copy, executable=binary.member.executable)


def _patchelf(binary: StoredBinary, copy: Path, *arguments: str) -> str:
    program = require_program("patchelf", "bundle on Linux, where isaforge installs it")
    result = run([program, *arguments, copy])
    if result.status:
        raise IsaforgeError(
            f"patchelf cannot relink {binary.path}: {result.errors.strip()}",
            "link the library statically, or let `auditwheel repair` copy it into the wheel",
        )
    return result.output
