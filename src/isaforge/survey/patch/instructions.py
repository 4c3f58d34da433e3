"""One platform's patch_instructions.json, as conda-index understands it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeGuard

from isaforge.conda.channels.index import SECTIONS, section_of

Instructions = dict[str, Any]

_VERSION = 1


def no_instructions() -> Instructions:
    sections: Instructions = {section: {} for section in SECTIONS}
    return {"patch_instructions_version": _VERSION, **sections, "remove": [], "revoke": []}


def are_instructions(document: object) -> TypeGuard[Instructions]:
    if not isinstance(document, dict):
        return False
    return document.get("patch_instructions_version", _VERSION) == _VERSION and all(
        isinstance(section, dict) and all(isinstance(patch, dict) for patch in section.values())
        for section in (document.get(name, {}) for name in SECTIONS)
    )


def twin_of(file_name: str) -> str:
    """The `.tar.bz2` whose instructions also hold for a `.conda`, in fields where it has none."""
    stem = file_name.removesuffix(".conda")
    return file_name if stem == file_name else f"{stem}.tar.bz2"


def patched_depends(instructions: Instructions, file_name: str, own: Iterable[str]) -> list[str]:
    """The dependencies that a file has once it is indexed."""
    for name in (file_name, twin_of(file_name)):
        patch = instructions[section_of(name)].get(name, {})
        if "depends" in patch:
            return list(patch["depends"] or ())
    return list(own)


def set_depends(instructions: Instructions, file_name: str, depends: Iterable[str]) -> None:
    """An instruction cannot add to a field, only replace it."""
    patch = instructions[section_of(file_name)].setdefault(file_name, {})
    patch["depends"] = list(dict.fromkeys(depends))
