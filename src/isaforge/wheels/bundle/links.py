"""Which of a build's binaries are extension modules, and which others they load."""

from __future__ import annotations

import re
from collections import defaultdict
from posixpath import basename, join, split

from isaforge.binary.flow import closure
from isaforge.wheels.bundle.builds import DATA, LevelBuild

_EXTENSION = re.compile(r"(\w+)(?:\.[\w-]+)?\.(?:so|pyd)")


class Links:
    """One build's binaries as a graph, whose edges are the libraries that each one needs."""

    def __init__(self, build: LevelBuild) -> None:
        self.build = build
        self._by_name = defaultdict(list)
        for path in build.binaries:
            self._by_name[self._key(path, basename(path))].append(path)
        self.modules = {path: name for path in build.binaries if (name := self._module(path))}
        """By file, the module's path without its suffix."""
        self.reachable = closure(self.modules, self.needed)
        """What importing a module can load, and so what a loader can switch."""

    def needed(self, path: str) -> list[str]:
        names = self.build.binaries[path].linkage.needed
        return [found for name in names for found in self._by_name.get(self._key(path, name), [])]

    def identity(self, path: str) -> frozenset[tuple[str, str]]:
        """Equal in two builds when one copy serves both, which takes equal libraries too."""
        return frozenset(
            (each, self.build.files[each].digest) for each in closure([path], self.needed)
        )

    def is_spare_copy(self, path: str) -> bool:
        """Whether it is `libx.so` beside a linked `libx.so.1`: a wheel holds no symbolic links."""
        linked = {self.build.files[each].digest for each in self.reachable}
        return path not in self.reachable and self.build.files[path].digest in linked

    def _key(self, path: str, name: str) -> str:
        return name.lower() if self.build.binaries[path].format == "PE" else name

    def _module(self, path: str) -> str | None:
        folder, filename = split(path)
        match = _EXTENSION.fullmatch(filename)
        if not match or path.startswith(DATA) or self.build.binaries[path].linkage.role != "module":
            return None
        name = join(folder, match[1])
        # A package of the same name would win, so this file can only be opened by its path.
        return None if f"{name}/__init__.py" in self.build.files else name
