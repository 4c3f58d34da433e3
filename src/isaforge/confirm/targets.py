"""What to import, load and start, to try one artifact."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.results import BinaryAudit
from isaforge.binary.formats import map_file
from isaforge.binary.image import X86_64
from isaforge.isa.cpu import Cpu

_MOST_PROGRAMS = 8
"""A package of a hundred tools builds them all alike."""
_IN_A_WHEEL = re.compile(r"[^/]+\.data/(?:(?:plat|pure)lib/|(scripts/))")
_OPTIONS = {"--version": rb"(?:--|\0)version[\0\s]", "--help": rb"--help"}
_IMPORT_ALL = """\
import importlib, sys
failures = []
for name in sys.argv[1:]:
    try:
        importlib.import_module(name)
    except Exception as error:
        failures.append(f"{name}: {error}")
sys.exit(failures[0] if failures else 0)
"""
_LOAD = "import ctypes, os, sys; ctypes.CDLL(sys.argv[1], os.RTLD_LAZY)"


@dataclass(frozen=True)
class Exercise:
    kind: Literal["import", "library", "program"]
    description: str
    """As in "`description` crashes"."""
    module: str | None = None
    command: tuple[str, ...] = ()
    """What is run where there is no `module` to import."""
    loads: tuple[str, ...] = ()
    """The paths of the binaries that have surely been loaded if it passes."""


def targets_of(audit: ArtifactAudit, prefix: Path, cpu: Cpu) -> Iterator[Exercise]:
    """Builds that the package is meant to choose among are left to its choice."""
    binaries = [b for b in audit.binaries if b.format == "ELF" and b.architecture == X86_64]
    used = [each for each in binaries if not each.optional]
    python = str(prefix / "bin/python" if (prefix / "bin/python").exists() else sys.executable)

    tops = {name[0] for each in used if (name := _import_name(audit, each))}
    yield from (Exercise("import", f"importing {top}", top) for top in sorted(tops))
    modules = {
        each.path: ".".join(name)
        for each in used
        if each.linkage.role == "module" and (name := _import_name(audit, each))
    }
    if modules:
        names = sorted(modules.values())
        what = names[0] if len(names) == 1 else f"its {len(names)} extension modules"
        command = (python, "-Bc", _IMPORT_ALL, *names)
        yield Exercise("import", f"importing {what}", None, command, tuple(modules))

    for binary in used:
        is_suspect = cpu.lacks(binary.on_loading)
        if is_suspect and binary.path not in modules and binary.linkage.role != "executable":
            command = (python, "-Bc", _LOAD, str(_installed(binary, prefix)))
            yield Exercise("library", f"loading {binary.path}", None, command, (binary.path,))

    programs = [each for each in used if each.linkage.role == "executable"]
    programs.sort(key=lambda each: not cpu.lacks(each.requires))
    harmless = filter(None, (_started(audit, each, prefix) for each in programs))
    yield from list(harmless)[:_MOST_PROGRAMS]


def installed_name(path: str) -> str:
    """A wheel's `.data` folders are spread over the environment."""
    return _IN_A_WHEEL.sub(lambda match: "bin/" if match[1] else "", path)


def _import_name(audit: ArtifactAudit, binary: BinaryAudit) -> list[str] | None:
    """The parts of a module's name, or of that of the Python package which holds a library."""
    path = installed_name(binary.path)
    is_module = binary.linkage.role == "module"
    if "site-packages/" in path:
        path = path.rpartition("site-packages/")[2]
    elif "lib-dynload/" in path:
        path = path.rpartition("/")[2]
    elif audit.kind == "conda" or not (is_module or audit.kind == "wheel"):
        return None
    *folders, file = path.split("/")
    parts = [*folders, file.partition(".")[0]] if is_module else folders[:1]
    is_importable = parts and all(map(str.isidentifier, parts)) and parts[0] not in ("bin", "lib")
    return [part for part in parts if part != "__init__"] if is_importable else None


def _installed(binary: BinaryAudit, prefix: Path) -> Path:
    path = installed_name(binary.path)
    places = [prefix, *prefix.glob("lib/python*/site-packages")]
    return next((place / path for place in places if (place / path).exists()), prefix / path)


def _started(audit: ArtifactAudit, program: BinaryAudit, prefix: Path) -> Exercise | None:
    """A program is started only if it spells out an option that asks it to do nothing."""
    path = _installed(program, prefix)
    if not path.is_file() or (audit.name and path.parent.name != "bin"):
        return None
    contents = map_file(path)
    for option, pattern in _OPTIONS.items():
        if re.search(pattern, contents):
            description = f"starting {path.name} {option}"
            return Exercise("program", description, None, (str(path), option), (program.path,))
    return None
