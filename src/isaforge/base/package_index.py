"""Reading a Python package index: PEP 503 and 691 pages, served or on disk, or a flat folder."""

from __future__ import annotations

import ast
import json
import re
import subprocess
import sys
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import urldefrag, urljoin, urlsplit

from packaging.utils import canonicalize_name

from isaforge.base.download import NotFoundError, Page, RemoteFile, fetch, local_path
from isaforge.base.errors import IsaforgeError
from isaforge.base.text import decode, redact

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.5"
_DISTRIBUTION = re.compile(r"(.+?)-\d.*(\.whl|\.tar\.gz|\.zip|-variants\.json)")


@dataclass(frozen=True)
class IndexFile(RemoteFile):
    requires_python: str | None = None
    yanked: bool = False


def project_files(index: str, project: str, *, listed: bool = False) -> list[IndexFile]:
    """The wheels, sdists and `variants.json` files of one project.

    One that is not there has none, unless the index has `listed` it: then that is an error.
    """
    name = canonicalize_name(project)
    if folder := _folder(index):
        if (folder / name / "index.html").is_file():
            return _links(fetch(str(folder / name / "index.html")))
        paths = sorted([*folder.iterdir(), *folder.glob(f"{name}/*")])
        return [_local_file(path) for path in paths if _project_of(path.name) == name]
    try:
        return _links(_page(index, f"{name}/"))
    except NotFoundError:
        files = [file for file in root_files(index) if _project_of(file.name) == name]
        if listed and not files:
            message = f"{redact(index)} lists {name}, but has no page for it"
            raise IsaforgeError(message, "index it again") from None
        return files


def root_files(index: str) -> list[IndexFile]:
    """The files that a served index's front page links, as the listing of a flat folder does."""
    page = _page(index)
    links = [] if "json" in page.content_type else _links(page)
    return [link for link in links if _project_of(link.name)]


def project_names(index: str) -> list[str]:
    """Every project on an index, by its normalised name."""
    if folder := _folder(index):
        names = {_project_of(path.name) for path in [*folder.iterdir(), *folder.glob("*/*")]}
        names |= {page.parent.name for page in folder.glob("*/index.html")}
    elif "json" in (page := _page(index)).content_type:
        names = {project["name"] for project in _json(page, "projects")}
    else:
        below = [link for link in _links(page) if _bare(link.url).startswith(_bare(page.url))]
        names = {
            _project_of(link.name) or link.name
            for link in below
            if _bare(link.url) != _bare(page.url) and not link.name.endswith(".html")
        }
    return sorted({canonicalize_name(name) for name in names if name})


def configured_indexes() -> list[str]:
    """The indexes that pip would use here, the main one first."""
    settings = {
        key: ast.literal_eval(value)
        for key, _, value in (line.partition("=") for line in _pip("config", "list").splitlines())
    }

    def setting(name: str) -> list[str]:
        values = (settings.get(f"{scope}.{name}") for scope in (":env:", "install", "global"))
        return next((value.split() for value in values if value), [])

    main = setting("index-url") or re.findall(r"\(default\s+(http\S+)\)", _pip("index", "--help"))
    return [*main[:1], *setting("extra-index-url")]


def _pip(*arguments: str) -> str:
    result = subprocess.run([sys.executable, "-m", "pip", *arguments], capture_output=True)
    if result.returncode:
        raise IsaforgeError(
            f"cannot ask pip for its index: {decode(result.stderr).strip()}",
            "mend pip's configuration, or give a local file instead",
        )
    return decode(result.stdout)


def _folder(index: str) -> Path | None:
    folder = local_path(index)
    if folder and not folder.is_dir():
        raise NotFoundError(f"{folder} is not a folder", "give a folder of wheels or an index URL")
    return folder


def _local_file(path: Path) -> IndexFile:
    return IndexFile(path.resolve().as_uri(), size=path.stat().st_size)


def _project_of(file_name: str) -> str | None:
    match = _DISTRIBUTION.fullmatch(file_name)
    return canonicalize_name(match[1]) if match else None


def _bare(url: str) -> str:
    return redact(url).rstrip("/")


def _page(index: str, below: str = "") -> Page:
    parts = urlsplit(index)
    path = parts.path if parts.path.endswith(".html") else parts.path.rstrip("/") + "/"
    return fetch(parts._replace(path=path + below).geturl(), accept=_ACCEPT)


def _json(page: Page, key: str) -> list[dict[str, Any]]:
    try:
        return list(json.loads(page.content)[key])
    except (ValueError, KeyError, TypeError) as error:
        message = f"{redact(page.url)} is not a page of a package index"
        raise IsaforgeError(message, "give the index's address, as for pip") from error


def _links(page: Page) -> list[IndexFile]:
    if "json" in page.content_type:
        return [
            IndexFile(
                urljoin(page.url, file["url"]),
                _checksum(file.get("hashes", {})),
                file.get("size"),
                file.get("requires-python"),
                bool(file.get("yanked")),
            )
            for file in _json(page, "files")
        ]
    anchors = _Anchors(page.url)
    anchors.feed(decode(page.content))
    return anchors.files


def _checksum(hashes: dict[str, str]) -> str | None:
    return hashes.get("sha256") or hashes.get("md5")


class _Anchors(HTMLParser):
    def __init__(self, base: str) -> None:
        super().__init__()
        self.files: list[IndexFile] = []
        self._base = base

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        url, fragment = urldefrag(urljoin(self._base, attributes.get("href")))
        if tag == "base":
            self._base = url
        elif tag == "a" and "href" in attributes:
            algorithm, _, digest = fragment.partition("=")
            file = IndexFile(
                url,
                _checksum({algorithm: digest}),
                requires_python=attributes.get("data-requires-python"),
                yanked="data-yanked" in attributes,
            )
            self.files.append(file)
