"""Where the other releases of a spec's archive are."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from packaging.utils import InvalidSdistFilename, parse_sdist_filename
from packaging.version import InvalidVersion, Version

from isaforge.base.download import NotFoundError, RemoteFile, fetch
from isaforge.base.files import sha256_of
from isaforge.base.text import decode
from isaforge.spec.model import RemoteSource, Spec
from isaforge.spec.releases import sdists_of
from isaforge.spec.versions import same_version

# GitHub, GitLab and Gitea all put the tag after one of these.
_FORGE = re.compile(
    r"(?P<repository>https?://.+?)/(-/)?(archive(/refs/tags)?|releases/download)/"
    r"(?P<tag>[^/]+?)(/.*|\.tar\.\w+|\.zip)"
)
_ANY_VERSION = r"(\d+(?:[._-]\d+)*(?:[._-]?(?:a|b|rc|post)\d+)?)"


@dataclass(frozen=True)
class Upstream:
    versions: Callable[[], Iterable[str]]
    """Those that it lists, but for yanked ones."""
    address: Callable[[str], str | None]
    """Where the archive of a version would be, by the pattern of the present one."""
    sdists: Mapping[str, RemoteFile] = field(default_factory=dict)

    def newest(self) -> str | None:
        """Never a pre-release."""
        final = {}
        for text in self.versions():
            with suppress(InvalidVersion):
                if not (version := Version(text)).is_prerelease:
                    final[version] = text
        return final[max(final)] if final else None

    def release(self, version: str) -> tuple[str, RemoteFile] | None:
        """The version as upstream spells it, and its archive, which may turn out not to exist."""
        if listed := [each for each in self.sdists if same_version(each, version)]:
            return listed[0], self.sdists[listed[0]]
        address = self.address(version)
        return (version, RemoteFile(address)) if address else None


def archive_of(source: Path | RemoteSource) -> RemoteFile:
    if isinstance(source, RemoteSource):
        return RemoteFile(source.url, source.sha256)
    return RemoteFile(source.as_uri(), sha256_of(source))


def upstream_of(spec: Spec) -> Upstream:
    """pip's indexes, if the archive is one of theirs. Otherwise the place that it came from."""
    archive = archive_of(spec.source)
    url, version = archive.url, spec.version
    if forge := _FORGE.fullmatch(url):
        refs = f"{forge['repository']}/info/refs?service=git-upload-pack"
        tag = f"refs/tags/{unquote(forge['tag'])}"
        return Upstream(lambda: _found(tag, version, _page(refs)), _mover(url, version))
    if spec.makes_wheels and (on_index := _on_index(archive)):
        return on_index
    if isinstance(spec.source, Path):
        folder, path = url.rpartition("/")[0], spec.source
        names = "\n".join(each.name for each in path.parent.iterdir())
        return Upstream(lambda: _found(path.name, version, names), _mover(url, version, folder))
    # The first part of the path that names the version is an entry of a listing.
    parts = url.partition("?")[0].split("/")
    named = next((n for n, part in enumerate(parts) if n > 2 and _spelling(part, version)), -1)
    listing, entry = "/".join(parts[:named]) + "/", unquote(parts[named])
    return Upstream(lambda: _found(entry, version, _page(listing)), _mover(url, version))


def _on_index(archive: RemoteFile) -> Upstream | None:
    try:
        project, _ = parse_sdist_filename(archive.name)
    except InvalidSdistFilename:
        return None
    sdists = {str(version): file for version, file in sdists_of(project).items()}
    # A project of the same name on the index may be someone else's.
    namesakes = [file for file in sdists.values() if file.name == archive.name]
    if all(
        len(file.checksum or "") == 64 and file.checksum != archive.checksum for file in namesakes
    ):
        return None
    offered = [version for version, file in sdists.items() if not file.yanked]
    return Upstream(lambda: offered, lambda version: None, sdists)


def _page(address: str) -> str:
    try:
        return unquote(decode(fetch(address).content))
    except NotFoundError:
        return ""


def _spelling(text: str, version: str) -> tuple[str, str] | None:
    """A pattern for the version as `text` has it, and what stands for its dots there."""
    for dot in "._-":
        pattern = rf"(?<!\d)(?<!\d\.){re.escape(version.replace('.', dot))}(?!\.?\d)"
        if re.search(pattern, text):
            return pattern, dot
    return None


def _found(name: str, version: str, listing: str) -> list[str]:
    """The versions of the names in `listing` that differ from `name` in the version alone."""
    if not (spelling := _spelling(name, version)):
        return []
    before, after = map(re.escape, re.split(spelling[0], name, maxsplit=1))
    found = re.findall(rf"(?<![\w.-]){before}{_ANY_VERSION}{after}(?![\w.-])", listing)
    return [each.replace(spelling[1], ".") for each in found]


def _mover(url: str, version: str, fixed: str = "") -> Callable[[str], str | None]:
    """`fixed` is the start that never changes. By default that is the host."""
    start = fixed or "/".join(url.split("/")[:3])
    rest = url.removeprefix(start)

    def address(other: str) -> str | None:
        spelling = _spelling(rest, version)
        return spelling and start + re.sub(spelling[0], other.replace(".", spelling[1]), rest)

    return address
