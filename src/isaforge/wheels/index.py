"""Publishing a folder of wheels: each release's `variants.json`, and a static simple index."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.utils import InvalidSdistFilename, parse_sdist_filename

from isaforge.artifacts.variant import read_variants
from isaforge.artifacts.wheel import open_wheel
from isaforge.artifacts.wheel_name import WheelName
from isaforge.base.errors import InvalidInputError, IsaforgeError, Problem
from isaforge.base.files import sha256_of
from isaforge.base.templating import render_template
from isaforge.base.transaction import Transaction, changing
from isaforge.levels.identical import identical_builds
from isaforge.wheels.labels import VARIANT_FILE, variants_text

_GENERATOR = '<meta name="generator" content="isaforge">'
_LABEL_AGAIN = "label it again with `isaforge wheel tag`"


@dataclass(frozen=True)
class IndexedProject:
    name: str
    files: tuple[str, ...]
    labels: tuple[str, ...]


@dataclass(frozen=True)
class WrittenIndex:
    root: Path
    """The folder to give an installer as its index."""
    projects: tuple[IndexedProject, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class _Listed:
    """What the index needs to know of one wheel."""

    path: Path
    name: WheelName
    requires_python: str | None
    variant: Mapping[str, Any]
    """Its variant.json; empty for a plain wheel."""
    payload: frozenset[tuple[str, int]]
    """The name and CRC of each file that it installs."""


@dataclass(frozen=True)
class _Link:
    text: str
    href: str
    requires_python: str | None = None


def index_folder(folder: Path) -> WrittenIndex:
    """Write the `variants.json` files beside a folder's wheels, and their index in `simple/`."""
    with changing(folder) as change:
        return _index(folder, change)


def _index(folder: Path, change: Transaction) -> WrittenIndex:
    wheels = _read_wheels(folder)
    releases: dict[str, list[_Listed]] = defaultdict(list)
    for wheel in wheels:
        releases[wheel.name.variants_filename].append(wheel)

    contents: dict[Path, str] = {}
    links: dict[str, list[_Link]] = defaultdict(list)
    for filename, release in releases.items():
        project = links[release[0].name.name]
        project += [_file_link(wheel.path, wheel.requires_python) for wheel in release]
        if labelled := [wheel for wheel in release if wheel.variant]:
            merged = _merged(labelled)
            _refuse_to_lose(folder / filename, merged)
            contents[folder / filename] = variants_text(merged)
            project.append(_Link(filename, f"../../{quote(filename)}"))
    for name, sdist in _sdists(folder):
        links[name].append(_file_link(sdist))

    root = folder / "simple"
    pages = _pages(root, links)
    _refuse_foreign(pages)
    for path, text in (contents | pages).items():
        change.write(path, text)
    for page in root.glob("*/index.html"):
        if page not in pages and _is_ours(page):
            change.remove(page)
    projects = tuple(_project(name, links[name], wheels) for name in sorted(links))
    warnings = tuple(warning for release in releases.values() for warning in _pitfalls(release))
    return WrittenIndex(root, projects, warnings)


def _read_wheels(folder: Path) -> list[_Listed]:
    wheels, problems = [], []
    for path in sorted(folder.iterdir()):
        if path.suffix != ".whl" or path.name.startswith("."):
            continue
        try:
            wheels.append(_read_wheel(path))
        except IsaforgeError as error:
            problems.append(Problem(str(folder), None, error.message, error.remedy))
    if problems:
        raise InvalidInputError(problems)
    if not wheels:
        raise IsaforgeError(f"{folder} holds no wheels", "name the folder that the wheels are in")
    return wheels


def _read_wheel(path: Path) -> _Listed:
    name = WheelName.parse(path.name)
    with open_wheel(path) as wheel:
        dist_info, requires_python = wheel.dist_info.name, wheel.metadata.get("Requires-Python")
        variant = {}
        if name.label:
            if (data := wheel.dist_info.read(VARIANT_FILE)) is None:
                raise IsaforgeError(f"{path.name} has no {dist_info}/{VARIANT_FILE}", _LABEL_AGAIN)
            if set(read_variants(data, f"{VARIANT_FILE} in {path.name}")) != {name.label}:
                raise IsaforgeError(
                    f"{path.name} has another label in its {VARIANT_FILE}", _LABEL_AGAIN
                )
            variant = json.loads(data)
        payload = frozenset(
            (info.filename, info.CRC)
            for info in wheel.archive.infolist()
            if not info.is_dir() and not info.filename.startswith(f"{dist_info}/")
        )
    return _Listed(path, name, requires_python, variant, payload)


def _merged(wheels: Sequence[_Listed]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for count, wheel in enumerate(wheels):
        try:
            merged = _union(merged, wheel.variant)
        except ValueError as conflict:
            others = ", ".join(other.path.name for other in wheels[:count])
            raise IsaforgeError(
                f"{wheel.path.name} disagrees with {others} on {conflict} in {VARIANT_FILE}",
                "label all the wheels of a release with one tool",
            ) from None
    return merged


def _union(ours: Mapping[str, Any], theirs: Mapping[str, Any], within: str = "") -> dict[str, Any]:
    """Merge as PEP 825 allows. A ValueError names the key on which the two conflict."""
    merged = dict(ours)
    for key, new in theirs.items():
        old = merged.setdefault(key, new)
        if old == new:
            continue
        if isinstance(old, dict) and isinstance(new, dict) and within != "variants":
            merged[key] = _union(old, new, key)
        elif key == "namespace" and _one_extends_the_other(old, new):
            merged[key] = max(old, new, key=len)
        else:
            raise ValueError(f'"{key}"')
    return merged


def _one_extends_the_other(first: object, second: object) -> bool:
    if not isinstance(first, list) or not isinstance(second, list):
        return False
    return first[: len(second)] == second[: len(first)]


def _refuse_to_lose(path: Path, merged: Mapping[str, Any]) -> None:
    """A `variants.json` is replaced only if, labels aside, it says no more than the wheels do."""
    if not path.exists():
        return
    with suppress(ValueError, TypeError):
        if _union(merged, json.loads(path.read_bytes()) | {"variants": {}}) == merged:
            return
    raise IsaforgeError(f"{path} holds something that its wheels do not say", "move it away")


def _sdists(folder: Path) -> Iterator[tuple[str, Path]]:
    for path in sorted(folder.glob("[!.]*.tar.gz")):
        with suppress(InvalidSdistFilename):
            yield parse_sdist_filename(path.name)[0], path


def _file_link(path: Path, requires_python: str | None = None) -> _Link:
    return _Link(path.name, f"../../{quote(path.name)}#sha256={sha256_of(path)}", requires_python)


def _pages(root: Path, links: Mapping[str, list[_Link]]) -> dict[Path, str]:
    def page(title: str, listed: Iterable[_Link]) -> str:
        return render_template("simple_index.html.j2", title=title, links=listed)

    pages = {root / name / "index.html": page(name, listed) for name, listed in links.items()}
    pages[root / "index.html"] = page("Projects", [_Link(n, f"{n}/") for n in sorted(links)])
    return pages


def _is_ours(page: Path) -> bool:
    return _GENERATOR.encode() in page.read_bytes()


def _refuse_foreign(pages: Iterable[Path]) -> None:
    if foreign := [page for page in pages if page.exists() and not _is_ours(page)]:
        raise InvalidInputError(
            Problem(str(page), None, "isaforge did not write this page", "move it away")
            for page in foreign
        )


def _project(name: str, links: Iterable[_Link], wheels: Iterable[_Listed]) -> IndexedProject:
    labels = {wheel.name.label for wheel in wheels if wheel.name.name == name}
    files = tuple(link.text for link in links)
    return IndexedProject(name, files, tuple(sorted(filter(None, labels))))


def _pitfalls(release: Sequence[_Listed]) -> Iterator[str]:
    """What would go wrong for pip, which sees only the plain wheels."""
    plain = [wheel for wheel in release if not wheel.name.label]
    labelled = [wheel for wheel in release if wheel.name.label not in (None, "null")]
    twins = {
        one.path: other
        for one, other in identical_builds([*plain, *labelled], attrgetter("payload"))
    }
    for wheel in labelled:
        if (twin := twins.get(wheel.path)) and twin in plain:
            yield (
                f"{twin.path.name} holds the same files as {wheel.path.name}, "
                "and pip installs it on any CPU"
            )
        elif not any(other.name.python == wheel.name.python for other in plain):
            yield f"{wheel.path.name} has no plain wheel beside it, so pip and old CPUs get nothing"
