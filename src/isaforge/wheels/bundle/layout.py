"""Where each level's binaries go in a bundle.

A binary that differs between levels stays in its folder and takes its level into its name, as in
`_core.x86-64-v3.abi3.so`. So run paths, `__file__` and `dladdr` lead where they did, and Python,
which imports no name with a dot in it, leaves the choice to the stub that takes the module's place.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from posixpath import basename, dirname, join

from isaforge.artifacts.wheel_files import ZipEntry
from isaforge.base.errors import InvalidInputError, Problem
from isaforge.isa.features import level_name
from isaforge.wheels.bundle.builds import DATA, LevelBuild
from isaforge.wheels.bundle.links import Links
from isaforge.wheels.bundle.shared_files import listed

_USE_LABELS = (
    "a bundle can switch only extension modules and the libraries that they are linked with: "
    "build others alike at every level, or publish labelled wheels (`isaforge wheel index`)"
)
_USE_FILE = "use the module's `__file__`, through which ctypes finds its libraries' symbols too"


@dataclass(frozen=True)
class StoredBinary:
    """One file of the bundle, which serves one level or several."""

    path: str
    renamed: bool
    member: ZipEntry
    levels: tuple[int, ...]
    module: str | None
    """The path, without a suffix, of the stub that loads it, if it has one."""
    relink: Mapping[str, str]
    """The new names of the libraries that it needs, by their old ones."""


class BundleLayout:
    """The binaries to store, or an error that lists all that the loader could not serve.

    `shared` are the bundle's other files. Below a `guarded` folder no old CPU gets to a module.
    In a `split` bundle the new names hold the version too: pip installs the new runtime wheels
    before it removes the old release, and would take any file that both have along with it.
    """

    def __init__(
        self,
        builds: Sequence[LevelBuild],
        shared: Mapping[str, ZipEntry],
        guarded: Sequence[str],
        *,
        split: bool,
    ) -> None:
        self._shared = shared
        self._split = split
        self._links = [Links(build) for build in builds]
        self._guarded = tuple(guarded)
        paths = sorted({path for build in builds for path in build.binaries})
        self._groups = {path: self._builds_sharing(path) for path in paths}
        self.dropped = tuple(filter(self._is_spare_copy, paths))
        self._kept = [path for path in paths if path not in self.dropped]
        if problems := [*self._unswitchable(), *self._opened_by_name()]:
            raise InvalidInputError(dict.fromkeys(problems))
        self.binaries = tuple(
            self._stored(path, group) for path in self._kept for group in self._groups[path]
        )

    def _builds_sharing(self, path: str) -> list[list[Links]]:
        """The builds that have a file, in groups that can share a copy of it."""
        groups = defaultdict(list)
        for links in self._links:
            if path in links.build.binaries:
                groups[links.identity(path)].append(links)
        return list(groups.values())

    def _holders(self, path: str) -> list[Links]:
        return [links for group in self._groups[path] for links in group]

    def _is_common(self, path: str) -> bool:
        return len(self._groups[path][0]) == len(self._links)

    def _is_spare_copy(self, path: str) -> bool:
        holders = self._holders(path)
        return not self._is_common(path) and all(links.is_spare_copy(path) for links in holders)

    def _module(self, path: str) -> str | None:
        """Its module, if that needs a stub: to choose a build, or to keep old CPUs out."""
        exposed = self._links[0].build.features and not path.startswith(self._guarded)
        needs_stub = exposed or not self._is_common(path)
        return self._holders(path)[0].modules.get(path) if needs_stub else None

    def _is_renamed(self, path: str) -> bool:
        if len(self._groups[path]) > 1 or self._module(path):
            return True
        # A library that auditwheel named after its content needs a new name only to be moved.
        is_elf = self._holders(path)[0].build.binaries[path].format == "ELF"
        return self._split and is_elf and not self._is_common(path)

    def _place(self, path: str, links: Links) -> str:
        if not self._is_renamed(path):
            return path
        lowest = next(group[0] for group in self._groups[path] if links in group)
        version = f"-{lowest.build.wheel.name.version}" if self._split else ""
        stem, dot, suffix = basename(path).partition(".")
        return join(dirname(path), f"{stem}.{level_name(lowest.build.level)}{version}{dot}{suffix}")

    def _renames(self, path: str, links: Links) -> set[tuple[str, str]]:
        return {(basename(each), basename(self._place(each, links))) for each in links.needed(path)}

    def _stored(self, path: str, group: Sequence[Links]) -> StoredBinary:
        lowest, levels = group[0], tuple(links.build.level for links in group)
        relink = {old: new for old, new in sorted(self._renames(path, lowest)) if old != new}
        place, member = self._place(path, lowest), lowest.build.files[path]
        return StoredBinary(place, place != path, member, levels, self._module(path), relink)

    def _unswitchable(self) -> Iterator[Problem]:
        paths = defaultdict(list)
        for path in self._kept:
            obstacles = {self._obstacle(path, links) for links in self._holders(path)}
            for obstacle in sorted(filter(None, obstacles)):
                paths[obstacle].append(path)
        for obstacle, (first, *others) in paths.items():
            likewise = f". Likewise:{listed(others)}" if others else ""
            yield Problem(first, None, obstacle + likewise, _USE_LABELS)

    def _obstacle(self, path: str, links: Links) -> str | None:
        renames, module = self._renames(path, links), self._module(path)
        if path not in links.reachable and not self._is_common(path):
            wheels = ", ".join(str(each.build) for each in self._holders(path))
            return f"differs between levels, and no extension module links with it (in {wheels})"
        if path.startswith(DATA) and not self._is_common(path):
            return "differs between levels, and is installed outside site-packages"
        everywhere = all(module in each.modules.values() for each in self._links)
        if module and not everywhere and f"{module}.py" in self._shared:
            return f"takes the place of {module}.py at some levels only"
        if module and list(links.modules.values()).count(module) != 1:
            return f"is not the one file of the module {module} in {links.build}"
        if len(dict(renames)) < len(renames):
            return "needs a library whose name several different files have"
        if links.build.binaries[path].format != "ELF" and any(old != new for old, new in renames):
            return "needs a library that differs between levels, and only ELF files can be relinked"
        return None

    def _opened_by_name(self) -> Iterator[Problem]:
        """Python code that spells a file's name, say for ctypes, would not find it any more."""
        moved = [*self.dropped, *filter(self._is_renamed, self._kept)]
        compiled = {f"{self._module(path)}.py" for path in moved}
        patterns = {path: _mention(path, bool(self._module(path))) for path in moved}
        for source in sorted({name for name in self._shared if name.endswith(".py")} - compiled):
            text = self._shared[source].read()
            for path, pattern in patterns.items():
                # Looking for the bare name first is many times quicker.
                if _stem(path).encode() in text and (match := pattern.search(text)):
                    line = text.count(b"\n", 0, match.start()) + 1
                    message = f"names {path}, which has another name at each level"
                    yield Problem(source, line, message, _USE_FILE)


def _stem(path: str) -> str:
    return basename(path).partition(".")[0]


def _mention(path: str, is_module: bool) -> re.Pattern[bytes]:
    """Code that spells a file's name, globs for it, or puts it together from stem and suffix."""
    stem = re.escape(_stem(path))
    spellings = [re.escape(basename(path)), rf"{stem}\.?\*\.?(so|pyd)"]
    if stem.startswith("lib") and not is_module:
        spellings.append(rf"{stem}(\.so[.\d]*|\.dylib|\.dll|\.)?")
    forms = [rf"""["'/]({"|".join(spellings)})["'{{%*]"""]
    if is_module:
        forms.append(rf"""["'/]{stem}["'{{%].*(EXT_SUFFIX|EXTENSION_SUFFIXES)""")
        # The spec that Python finds is the stub's.
        forms.append(rf"""(DLL|[Ll]ibrary|dlopen)\(.*["'.]{stem}["'].*\)\.origin""")
    return re.compile("|".join(forms).encode())
