"""A Python package's METADATA or PKG-INFO, and its WHEEL file.

Fields are kept as text, so that whatever the project's own build wrote reaches the index intact.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name

from isaforge.artifacts.wheel_name import WheelName

_FIELD = re.compile(r"^\S.*\n(?:[ \t].*\n)*", re.MULTILINE)
_PROJECT = re.compile(r"^((?:Name|Requires-Dist):\s*)([\w.-]+)", re.IGNORECASE)
_INHERITED = ("metadata-version", "version", "requires-python", "license", "author", "maintainer")


@dataclass(frozen=True)
class Metadata:
    fields: tuple[str, ...]
    """Each with its continuation lines and its last line feed."""
    description: str

    @classmethod
    def parse(cls, data: bytes) -> Metadata:
        text = data.decode(errors="surrogateescape").replace("\r\n", "\n")
        head, _, description = text.partition("\n\n")
        return cls(tuple(_FIELD.findall(head + "\n")), description)

    def __bytes__(self) -> bytes:
        return "".join([*self.fields, "\n", self.description]).encode(errors="surrogateescape")

    def get(self, name: str) -> str | None:
        return next(iter(self.get_all(name)), None)

    def get_all(self, name: str) -> list[str]:
        return self.by_name().get(name.title(), [])

    def by_name(self) -> dict[str, list[str]]:
        values: dict[str, list[str]] = {}
        for field in self.fields:
            name, _, value = field.partition(":")
            readable = value.encode(errors="surrogateescape").decode(errors="replace")
            values.setdefault(name.title(), []).append(readable.strip())
        return values

    def renamed(self, old: str, new: str) -> Metadata:
        """Under another name, in the extras that require the project's own extras too."""

        def rename(match: re.Match[str]) -> str:
            is_ours = canonicalize_name(match[2]) == canonicalize_name(old)
            return match[1] + new if is_ours else match[0]

        return replace(self, fields=tuple(_PROJECT.sub(rename, field) for field in self.fields))

    def with_content_type(self) -> Metadata:
        """Spell out the format that PyPI assumes of a description, as `twine --strict` demands."""
        head = "".join(self.fields).lower()
        allows_the_field = re.search(r"^metadata-version:\s*2\.[1-9]", head, re.MULTILINE)
        if not allows_the_field or not self.description.strip() or "\ndescription-content" in head:
            return self
        return replace(self, fields=(*self.fields, "Description-Content-Type: text/x-rst\n"))

    def requiring(self, requirements: Iterable[str]) -> Metadata:
        added = (f"Requires-Dist: {requirement}\n" for requirement in requirements)
        return replace(self, fields=(*self.fields, *added))

    def of_part(self, name: str, summary: str) -> Metadata:
        """For a project that holds a part of this one, under the same licence."""
        inherited = (field for field in self.fields if field.lower().startswith(_INHERITED))
        own = f"Name: {name}\n", f"Summary: {summary}\n", "Description-Content-Type: text/plain\n"
        return Metadata((*inherited, *own), f"{summary}\n")


def wheel_file(name: WheelName) -> str:
    lines = ["Wheel-Version: 1.0", "Generator: isaforge", "Root-Is-Purelib: false"]
    lines += [f"Build: {name.build}"] if name.build else []
    lines += sorted(f"Tag: {tag}" for tag in name.tags)
    return "".join(f"{line}\n" for line in lines)
