"""Reading the source, and the paths that lead into it."""

from __future__ import annotations

import os
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.spec import values
from isaforge.spec.model import (
    RemoteSource,
)
from isaforge.spec.reader.keys import known_section
from isaforge.spec.reader.sections import Section
from isaforge.spec.source import ARCHIVE_SUFFIXES


def read_source(top: Section, file: Path) -> Path | RemoteSource:
    def existing(text: str) -> Path:
        if "://" in text:
            raise IsaforgeError("a URL is not a path", "give it as source.url, with source.sha256")
        path = _beside(file, text)
        if not path.is_dir() and not path.name.endswith(ARCHIVE_SUFFIXES):
            remedy = f"name a folder, or a file that ends in {', '.join(ARCHIVE_SUFFIXES)}"
            raise IsaforgeError(f"{path} is no archive", remedy)
        return path

    nowhere = RemoteSource("", "")
    top.require("source", "{path: .}")
    if "source" not in top or top.is_text("source"):
        return top.value("source", existing) or nowhere
    source = known_section(top, "source")
    if "url" not in source:
        source.require("path", "../my-package")
        return source.value("path", existing) or nowhere
    if "path" in source:
        source.report("path", "source has both a path and a url", "remove one of them")
    source.require("sha256", "<what sha256sum prints for the file>")
    checksum = source.value("sha256", values.sha256) or ""
    return RemoteSource(source.value("url", values.url) or "", checksum.lower())


def read_patches(top: Section, file: Path) -> tuple[Path, ...]:
    def patch(text: str) -> Path:
        if not (path := _beside(file, text)).is_file():
            raise IsaforgeError(f"{path} is not a file", "name each patch, in order")
        return path

    return top.section("source").values("patches", patch) if top.is_mapping("source") else ()


def path_in(text: str, tree: Path | None) -> str:
    path = values.inner_path(text)
    if tree and not (tree / path).exists() and not any(tree.glob(path)):
        raise IsaforgeError(f"{path} is not in {tree}", "give a path from the top of the source")
    return path


def folder_in(text: str, tree: Path | None) -> str:
    path = values.inner_path(text)
    if tree and not (tree / path).is_dir():
        raise IsaforgeError(f"{path} is not a folder in {tree}", "give a path from its top")
    return path


def _beside(file: Path, text: str) -> Path:
    # Path's own raises for a name such as ~draft.
    expanded = os.path.expanduser(values.one_line(text))  # noqa: PTH111
    path = (file.parent / expanded).resolve()
    if not path.exists():
        raise IsaforgeError(f"{path} does not exist", "give the path from the spec's folder")
    return path
