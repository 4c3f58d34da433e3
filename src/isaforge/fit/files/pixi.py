"""pixi's manifest, in `pixi.toml` or under `[tool.pixi]`: each environment, for one platform."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from isaforge.artifacts.subdirs import X86_PLATFORMS, host_platform
from isaforge.fit.entry import Entry
from isaforge.fit.files.environment_yml import conda_entry
from isaforge.fit.files.model import CondaList, PackageList, PypiList, UserFile
from isaforge.fit.files.pixi_edits import pixi_splices
from isaforge.fit.files.pyproject import direct_address
from isaforge.fit.files.toml_text import Key, TomlText
from isaforge.fit.pypi.indexes import anchored
from isaforge.fit.pypi.inputs import IndexOptions, Requirements

_DEFAULT_GLIBC = "2.28"


def read_pixi(path: Path, toml: TomlText, root: Key) -> UserFile:
    """Amendments go under `target.PLATFORM`, since another platform has other builds."""
    manifest = _Manifest(toml, path.parent, root)
    homes: dict[PackageList, Key] = {}
    bases: tuple[tuple[CondaList, ...], tuple[PypiList, ...]] = (), ()
    for name, features in manifest.environments():
        conda_bases, pypi_bases = bases if root in features else ((), ())
        conda = manifest.conda(name, features, conda_bases)
        pypi = manifest.pypi(name, features, pypi_bases, conda)
        home = (*features[0], "target", manifest.subdir)
        homes |= {conda: home, pypi: home} if pypi.wanted.requested else {conda: home}
        if features == [root]:
            bases = (conda,), (pypi,) if pypi.wanted.requested else ()

    def installing(to: Path) -> list[str]:
        # An older lock would keep versions that were not audited.
        verb = "update" if to.with_name("pixi.lock").exists() else "install"
        return ["pixi", verb, "--manifest-path", str(to)]

    return UserFile(toml.source, tuple(homes), partial(pixi_splices, toml, homes), installing)


class _Manifest:
    def __init__(self, toml: TomlText, folder: Path, root: Key) -> None:
        self._toml = toml
        self._folder = folder
        self._root = root
        self._workspace = (*root, "project" if "project" in toml.get(root, dict) else "workspace")
        listed = toml.get((*self._workspace, "platforms"), list)
        platforms = [each.get("platform") if isinstance(each, dict) else each for each in listed]
        found = next(
            (each for each in (host_platform(), *X86_PLATFORMS) if each in platforms), None
        )
        if not found:
            key = (*self._workspace, "platforms")
            raise toml.error(key, "has no x86-64 platform", 'add one, such as "linux-64"')
        self.subdir = found

    def environments(self) -> Iterator[tuple[str, list[Key]]]:
        """The features of each, the first in precedence leading. The default one goes first."""
        given: dict[str, Any] = {"default": []} | self._toml.get(
            (*self._root, "environments"), dict
        )
        for name, value in given.items():
            key: Key = (*self._root, "environments", name)
            key += ("features",) * isinstance(value, dict)
            features: list[Key] = [
                (*self._root, "feature", str(f)) for f in self._toml.get(key, list)
            ]
            if not (isinstance(value, dict) and value.get("no-default-feature")):
                features.append(self._root)
            platforms = (self._toml.get((*each, "platforms"), list) for each in features)
            if features and all(self.subdir in each for each in platforms if each):
                yield "" if name == "default" else f"environment {name}", features

    def conda(self, label: str, features: Sequence[Key], bases: tuple[CondaList, ...]) -> CondaList:
        def entries(table: str) -> tuple[Entry, ...]:
            found = self._packages(features, table)
            return tuple(conda_entry(self._toml.entry(key, self._spec(key, v))) for key, v in found)

        places = [(*each, "channels") for each in (*features, self._workspace)]
        given = [(key, each) for key in places for each in self._toml.get(key, list)]
        given.sort(key=lambda pair: -pair[1].get("priority", 0) if isinstance(pair[1], dict) else 0)
        channels = [self._toml.entry(key, self._channel(each)) for key, each in given]
        python = self._toml.get(("project", "requires-python"), str) if self._root else ""
        implied = [self._toml.entry(("project",), f"python {python}", "python")] * bool(self._root)
        return CondaList(
            (*entries("dependencies"), *implied),
            tuple(channels),
            entries("constraints"),
            self.subdir,
            self._glibc(features) if self.subdir == "linux-64" else None,
            self._toml.get((*self._workspace, "channel-priority"), str) or "strict",
            label,
            bases,
        )

    def pypi(
        self, label: str, features: Sequence[Key], bases: tuple[PypiList, ...], beside: CondaList
    ) -> PypiList:
        options = IndexOptions()
        for table in (self._workspace, *reversed(features)):
            self._index_options((*table, "pypi-options"), options)
        found = list(self._packages(features, "pypi-dependencies"))
        entries = [self._requirement(key, value, options) for key, value in found]
        own = {
            e.name for e, (key, _) in zip(entries, found, strict=True) if self._in(key, features[0])
        }
        for key in self._project_lists(features):
            for index, item in enumerate(self._toml.get(key, list)):
                entries += (
                    [self._toml.requirement((*key, index), item)] if isinstance(item, str) else []
                )
        wanted = Requirements(
            tuple(entries), (), options, self._folder, frozenset(filter(None, own))
        )
        return PypiList(wanted, "", f"{label} (PyPI)".strip(), bases, beside)

    def _in(self, key: Key, feature: Key) -> bool:
        return key[: len(feature)] == feature and key[len(feature)] != "feature"

    def _project_lists(self, features: Sequence[Key]) -> Iterator[Key]:
        """In a `pyproject.toml`, the project's lists are PyPI dependencies of their features."""
        for feature in features if self._root else ():
            if feature == self._root:
                yield "project", "dependencies"
            else:
                yield "project", "optional-dependencies", feature[-1]
                yield "dependency-groups", feature[-1]

    def _packages(self, features: Sequence[Key], table: str) -> Iterator[tuple[Key, Any]]:
        """Features add up. Within one, the most specific target's entry for a name holds."""
        system = self.subdir.partition("-")[0]
        targets = [*["unix"] * (system != "win"), system, self.subdir]
        for feature in features:
            keys = [(*feature, table), *((*feature, "target", each, table) for each in targets)]
            named = {
                name.lower(): ((*key, name), value)
                for key in keys
                for name, value in self._toml.get(key, dict).items()
            }
            yield from named.values()

    def _spec(self, key: Key, value: object) -> str:
        fields = value if isinstance(value, dict) else {"version": self._toml.get(key, str)}
        if fields.keys() & {"path", "git", "url"}:
            remedy = "audit what is built from it, and fit a manifest without it"
            raise self._toml.error(key, "comes from no channel, so it cannot be audited", remedy)
        channel = f"{self._channel(fields)}::" if "channel" in fields else ""
        version = str(fields.get("version", "*")).replace(" ", "")
        return f"{channel}{key[-1]} {version} {fields.get('build', '')}".strip()

    def _channel(self, given: object) -> str:
        name = str(given.get("channel") if isinstance(given, dict) else given)
        return anchored(name, self._folder) if name.startswith(".") else name

    def _glibc(self, features: Sequence[Key]) -> str:
        tables = (self._toml.get((*each, "system-requirements"), dict) for each in features)
        libc = next((each["libc"] for each in tables if "libc" in each), _DEFAULT_GLIBC)
        version = re.match(r"2\.\d+", str(libc.get("version") if isinstance(libc, dict) else libc))
        return version[0] if version else _DEFAULT_GLIBC

    def _index_options(self, key: Key, options: IndexOptions) -> None:
        def place(address: object) -> Entry:
            return self._toml.entry(key, anchored(str(address), self._folder))

        if main := self._toml.get((*key, "index-url"), str):
            options.index_url = place(main)
        options.extra_index_urls += map(place, self._toml.get((*key, "extra-index-urls"), list))
        for index, _ in enumerate(self._toml.get((*key, "find-links"), list)):
            options.find_links += map(
                place, self._toml.get((*key, "find-links", index), dict).values()
            )

    def _requirement(self, key: Key, value: object, options: IndexOptions) -> Entry:
        fields = value if isinstance(value, dict) else {"version": self._toml.get(key, str)}
        extras = ",".join(map(str, fields.get("extras", ())))
        address = direct_address(fields, self._folder)
        which = f" @ {address}" if address else str(fields.get("version", "*")).removeprefix("*")
        entry = self._toml.requirement(key, f"{key[-1]}{f'[{extras}]' * bool(extras)}{which}")
        if "index" in fields:
            options.index_of[entry.name or ""] = str(fields["index"])
        return entry
