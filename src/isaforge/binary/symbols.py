"""The names of functions, as a programmer wrote them."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.base.process import run
from isaforge.base.programs import find_program
from isaforge.binary.elf.reader import function_at
from isaforge.binary.formats import map_file


def symbol_at(path: Path, offset: int) -> str | None:
    """The function at a file offset of an ELF file, if the file can be read and names one."""
    try:
        data = memoryview(map_file(path))
        name = function_at(data, offset) if bytes(data[:6]) == b"\x7fELF\x02\x01" else None
    except (OSError, IsaforgeError):
        return None
    return demangled([name])[name] if name else None


def demangled(names: Iterable[str]) -> dict[str, str]:
    """Each C++ or Rust name without its mangling and parameters, where c++filt is installed."""
    plain = {name: name for name in names}
    mangled = [name for name in plain if name.startswith(("_Z", "_R")) and name.isprintable()]
    program = find_program("c++filt") or find_program("llvm-cxxfilt") if mangled else None
    if program is None:
        return plain
    options = ["--no-params"] if program.name == "c++filt" else []
    command = [str(program), "--no-strip-underscore", *options]
    try:
        lines = run(command, given="\n".join(mangled).encode(), seconds=60).output.splitlines()
    except OSError:
        return plain
    return plain | dict(zip(mangled, lines, strict=True)) if len(lines) == len(mangled) else plain
