"""`pyproject.toml`: its dependencies, and each extra and dependency group on top of them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from isaforge.fit.entry import Entry
from isaforge.fit.files.model import Amendments, PypiList, UserFile, with_marker
from isaforge.fit.files.text import Splice, extending, marked
from isaforge.fit.files.toml_text import Key, TomlText
from isaforge.fit.pypi.indexes import index_address
from isaforge.fit.pypi.inputs import IndexOptions, Requirements, parsed

_MAIN = ("project", "dependencies")
_EXTRAS = ("project", "optional-dependencies")
_GROUPS = ("dependency-groups",)
_UV = ("tool", "uv")


def read_pyproject(path: Path, toml: TomlText) -> UserFile:
    project = _Project(toml, path.parent)
    lists: dict[Key, PypiList] = {}
    # A list includes more lists than any that it includes, so each comes after those.
    for key in sorted(project.keys(), key=lambda each: len(project.included(each))):
        bases = tuple(lists[each] for each in project.included(key) if each in lists)
        lists[key] = project.listed(key, bases)

    def splices(amendments: Amendments) -> Iterator[Splice]:
        for key, listed in lists.items():
            requested, lines = listed.wanted.requested, []
            for change in amendments[listed]:
                if change.kind == "swap":
                    yield from toml.source.swapping(change, requested)
                else:
                    lines.append(marked(json.dumps(with_marker(change, requested)) + ",", change))
            if lines:
                yield from extending(toml.source.text, toml.offsets[key], lines)

    return UserFile(toml.source, tuple(lists.values()), splices, _installing)


def _installing(path: Path) -> list[str]:
    """An older lock would keep versions that were not audited."""
    if path.with_name("uv.lock").exists():
        return [
            "uv",
            "sync",
            "--upgrade",
            *["--project", str(path.parent)] * bool(path.parent.name),
        ]
    return ["uv", "pip", "install", "-r", str(path)]


class _Project:
    def __init__(self, toml: TomlText, folder: Path) -> None:
        self._toml = toml
        self._folder = folder
        self._name = canonicalize_name(toml.get(("project", "name"), str))
        if "dependencies" in toml.get(("project", "dynamic"), list):
            remedy = "fit the requirements file that they come from"
            raise toml.error(("project", "dynamic"), "leaves the dependencies to the build", remedy)
        poetry = ("tool", "poetry", "dependencies")
        if not toml.get(_MAIN, list) and toml.get(poetry, dict):
            remedy = "move them to [project], which Poetry 2 reads, or fit an exported list"
            raise toml.error(poetry, "is in a form that only Poetry reads", remedy)
        if not toml.get(("project",), dict) and not toml.get(_GROUPS, dict):
            raise toml.source.error(None, "has no [project] table", "fit the file that lists them")
        self._python = toml.get(("project", "requires-python"), str)
        try:
            SpecifierSet(self._python)
        except InvalidSpecifier:
            raise toml.error(("project", "requires-python"), "is not a range of versions") from None
        sources = toml.get((*_UV, "sources"), dict)
        self._sources = {canonicalize_name(name): source for name, source in sources.items()}

    def keys(self) -> Iterator[Key]:
        yield _MAIN
        named = (
            (*table, name) for table in (_EXTRAS, _GROUPS) for name in self._toml.get(table, dict)
        )
        yield from (
            key for key in [*named, (*_UV, "dev-dependencies")] if self._toml.get(key, list)
        )

    def included(self, key: Key) -> list[Key]:
        """The other lists that are installed with this one."""
        found = [key, _MAIN]
        for each in found:
            found += [named for named in self._named_in(each) if named not in found]
        return [each for each in dict.fromkeys(found) if each != key]

    def listed(self, key: Key, bases: tuple[PypiList, ...]) -> PypiList:
        options, own = IndexOptions(), self._entries(key)
        inherited = [entry for each in self.included(key) for entry in self._entries(each)]
        others = (each for each in [*inherited, *own] if each.name != self._name)
        entries = tuple(self._sourced(each, options) for each in others)
        swappable = {each.name for each in own} - {each.name for each in inherited}
        names = frozenset(filter(None, swappable - self._sources.keys()))
        word = "extra" if key[:2] == _EXTRAS else "group"
        label = "" if key == _MAIN else f"{word} {key[-1]}"
        wanted = Requirements(entries, (), options, self._folder, names)
        return PypiList(wanted, self._python, label, bases)

    def _entries(self, key: Key) -> list[Entry]:
        items = enumerate(self._toml.get(key, list))
        places = [
            (*key, at) for at, item in items if not (key[:1] == _GROUPS and isinstance(item, dict))
        ]
        return [self._toml.requirement(each, self._toml.get(each, str)) for each in places]

    def _named_in(self, key: Key) -> Iterator[Key]:
        """The groups, and the project's own extras, that a list names."""
        tables = (each for each in self._toml.get(key, list) if isinstance(each, dict))
        named: list[tuple[Key, str]] = [
            (_GROUPS, str(each.get("include-group"))) for each in tables
        ]
        selves = (parsed(each) for each in self._entries(key) if each.name == self._name)
        named += [(_EXTRAS, extra) for each in selves if each for extra in sorted(each.extras)]
        for table, name in named:
            spelled = {canonicalize_name(each): each for each in self._toml.get(table, dict)}
            if not (found := spelled.get(canonicalize_name(name))):
                raise self._toml.error(key, f"includes {name}, which {table[-1]} does not have")
            yield (*table, found)

    def _sourced(self, entry: Entry, options: IndexOptions) -> Entry:
        """A requirement as `[tool.uv.sources]` redirects it."""
        given = self._sources.get(canonicalize_name(entry.name or ""), [])
        choices = (
            each for each in (given if isinstance(given, list) else [given]) if _applies(each)
        )
        if not (source := next(choices, None)) or not (requirement := parsed(entry)):
            return entry
        if "index" in source:
            indexes = self._toml.get((*_UV, "index"), list)
            for index in (each for each in indexes if each.get("name") == source["index"]):
                options.index_of[entry.name or ""] = index_address(index, self._folder)
            return entry
        requirement.specifier, requirement.url = SpecifierSet(), self._address(entry, source)
        return replace(entry, text=str(requirement))

    def _address(self, entry: Entry, source: dict[str, str]) -> str:
        if source.get("workspace"):
            for pattern in self._toml.get((*_UV, "workspace", "members"), list):
                for member in self._folder.glob(pattern):
                    if canonicalize_name(member.name) == entry.name:
                        return member.resolve().as_uri()
            raise entry.error(f"{entry.name} is not a folder of this workspace", "fit its root")
        return direct_address(source, self._folder)


def direct_address(source: dict[str, str], folder: Path) -> str:
    """The URL for a table with `git`, `url` or `path`, as uv and pixi write one."""
    if "path" in source:
        return (folder / source["path"]).resolve().as_uri()
    revision = next((f"@{source[key]}" for key in ("rev", "tag", "branch") if key in source), "")
    below = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
    git = f"git+{source['git'].removeprefix('git+')}{revision}" if "git" in source else ""
    return (git or source.get("url", "")) + below


def _applies(source: object) -> bool:
    from packaging.markers import Marker

    return isinstance(source, dict) and (
        "marker" not in source or Marker(source["marker"]).evaluate()
    )
