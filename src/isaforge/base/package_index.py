"""Reading a Python package index: PEP 503 and 691 pages, served or on disk, or a flat folder."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from isaforge.base.download import (
    ForbiddenError,
    NotFoundError,
    Page,
    RemoteFile,
    fetch,
    local_path,
)
from isaforge.base.errors import IsaforgeError
from isaforge.base.network.credentials import with_login_of
from isaforge.base.network.pip_settings import pip_settings
from isaforge.base.text import redact

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.5"
_DISTRIBUTION = re.compile(r"(.+?)-\d.*(\.whl|\.tar\.gz|\.zip|-variants\.json)")


@dataclass(frozen=True)
class IndexFile(RemoteFile):
    requires_python: str | None = None
    yanked: bool = False
    metadata: RemoteFile | None = None
    """Its METADATA alone, where the index serves that (PEP 658)."""


def project_files(index: str, project: str, *, listed: bool = False) -> list[IndexFile]:
    """The wheels, sdists and `variants.json` files of one project.

    One that is not there has none, unless the index has `listed` it: then that is an error.
    """
    name = canonicalize_name(project)
    if folder := _folder(index):
        if (folder / name / "index.html").is_file():
            return _links(fetch(str(folder / name / "index.html")), index)
        paths = sorted([*folder.iterdir(), *folder.glob(f"{name}/*")])
        return [_local_file(path) for path in paths if _project_of(path.name) == name]
    try:
        return _links(_page(index, f"{name}/"), index)
    except NotFoundError:
        files = [file for file in root_files(index) if _project_of(file.name) == name]
        if listed and not files:
            message = f"{redact(index)} lists {name}, but has no page for it"
            raise IsaforgeError(message, "index it again") from None
        return files


def root_files(index: str) -> list[IndexFile]:
    """The files that a served index's front page links, as the listing of a flat folder does."""
    page = _page(index)
    links = [] if "json" in page.content_type else _links(page, index)
    return [link for link in links if _project_of(link.name)]


def project_names(index: str) -> list[str]:
    """Every project on an index, by its normalised name."""
    if folder := _folder(index):
        names = {_project_of(path.name) for path in [*folder.iterdir(), *folder.glob("*/*")]}
        names |= {page.parent.name for page in folder.glob("*/index.html")}
    elif "json" in (page := _page(index)).content_type:
        with _reading(page):
            names = {project["name"] for project in json.loads(page.content)["projects"]}
    else:
        links = _links(page, index)
        below = [link for link in links if _bare(link.url).startswith(_bare(page.url))]
        names = {
            _project_of(link.name) or link.name
            for link in below
            if _bare(link.url) != _bare(page.url) and not link.name.endswith(".html")
        }
    return sorted({canonicalize_name(name) for name in names if name})


def configured_indexes() -> list[str]:
    """The indexes that pip would use here, the main one first."""
    settings = pip_settings()
    main = settings.text("index-url", "pypi-url") or default_index()
    return [] if settings.is_on("no-index") else [main, *settings.values("extra-index-url")]


def default_index() -> str:
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    return PYPI_SIMPLE_ENDPOINT


def configured_files(project: str) -> list[IndexFile]:
    """A project's files on all of pip's indexes, then at its `find-links`."""
    return files_at(project, configured_indexes(), pip_settings().values("find-links"))


def files_at(project: str, indexes: Sequence[str], find_links: Sequence[str]) -> list[IndexFile]:
    """A project's files on each index, then in each folder or page of links.

    A place that lacks the project is passed over. A refusal is an error only if no place has it.
    """
    name = canonicalize_name(project)
    places = [(_index_page, index) for index in indexes]
    places += [(_find_links, place) for place in find_links]
    files: list[IndexFile] = []
    refusal = None
    for read, place in places:
        try:
            files += read(place, name)
        except ForbiddenError as error:
            refusal = error
        except NotFoundError:
            continue
    if refusal and not files:
        raise refusal
    return files


def _index_page(place: str, name: str) -> list[IndexFile]:
    if local_path(place):
        return project_files(place, name)
    return _links(_page(place, f"{name}/"), place)


def _find_links(place: str, name: str) -> list[IndexFile]:
    """`place` is a folder, a page of links or one file."""
    path = local_path(place)
    if path and path.expanduser().is_dir():
        return project_files(str(path.expanduser()), name)
    if _project_of(RemoteFile(place).name):
        files = [_local_file(path) if path else IndexFile(place)]
    else:
        files = _links(fetch(place, accept=_ACCEPT), place)
    return [file for file in files if _project_of(file.name) == name]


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


def _links(page: Page, index: str) -> list[IndexFile]:
    from pypi_simple import ProjectPage

    with _reading(page):
        if "json" in page.content_type:
            # Like pip, ask no more of a page than its files.
            document = {"name": "", "meta": {"api-version": "1.0"}}
            files = [{"hashes": {}} | file for file in json.loads(page.content)["files"]]
            parsed = ProjectPage.from_json_data(document | {"files": files}, page.url)
        else:
            parsed = ProjectPage.from_html("", page.content, page.url, "utf-8")
    return [_index_file(link, index) for link in parsed.packages]


def _index_file(link: DistributionPackage, index: str) -> IndexFile:
    metadata = None
    if link.has_metadata:
        url = with_login_of(index, link.metadata_url)
        metadata = RemoteFile(url, _checksum(link.metadata_digests or {}))
    url, checksum = with_login_of(index, link.url), _checksum(link.digests)
    return IndexFile(url, checksum, link.size, link.requires_python, link.is_yanked, metadata)


@contextmanager
def _reading(page: Page) -> Iterator[None]:
    from pypi_simple import UnsupportedRepoVersionError

    try:
        yield
    except (ValueError, KeyError, TypeError, UnsupportedRepoVersionError) as error:
        message = f"{redact(page.url)} is not a page of a package index"
        raise IsaforgeError(message, "give the index's address, as for pip") from error


def _checksum(hashes: dict[str, str]) -> str | None:
    return hashes.get("sha256") or hashes.get("md5")
