"""The binaries of packages that are installed together, and which of them loads which."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from posixpath import basename

from isaforge.audit.results import NO_SCRIPTS, BinaryAudit, Scripts


@dataclass(frozen=True, eq=False)
class PackageCode:
    """One package's binaries, each with its path."""

    binaries: Sequence[BinaryAudit]
    name: str | None = None
    scripts: Scripts = NO_SCRIPTS
    format: str | None = None
    """That of the binaries which its system can load, where its system is known."""


@dataclass(frozen=True, eq=False)
class Installed:
    """A binary in its package. Two are equal only if they are the same one."""

    package: PackageCode
    binary: BinaryAudit


class Links:
    """Libraries are found by name alone, and in lower case since Windows ignores case."""

    def __init__(self, files: Iterable[Installed]) -> None:
        self._providers: dict[str, list[Installed]] = defaultdict(list)
        self._users: dict[str, list[Installed]] = defaultdict(list)
        for file in files:
            for name in _names(file):
                self._providers[name].append(file)
            for name in file.binary.linkage.needed:
                self._users[name.lower()].append(file)

    def users(self, library: Installed) -> list[Installed]:
        """The binaries that link it."""
        return [
            user
            for name in _names(library)
            for user in self._users.get(name, ())
            if library in self._candidates(name, user)
        ]

    def closure(self, roots: Iterable[Installed], shunned: Collection[Installed]) -> set[Installed]:
        """`roots`, and the libraries that they cannot be loaded without.

        One of the `shunned` is taken only where no other library has its name.
        """
        found = set(roots)
        pending = list(found)
        while pending:
            for library in self._linked_by(pending.pop(), shunned):
                if library not in found:
                    found.add(library)
                    pending.append(library)
        return found

    def _linked_by(self, user: Installed, shunned: Collection[Installed]) -> Iterator[Installed]:
        for name in user.binary.linkage.needed:
            candidates = self._candidates(name.lower(), user)
            yield from [each for each in candidates if each not in shunned] or candidates

    def _candidates(self, name: str, user: Installed) -> list[Installed]:
        """A package's own copy of a library comes before any other's."""
        providers = self._providers.get(name, [])
        return [each for each in providers if each.package is user.package] or providers


def _names(file: Installed) -> set[str]:
    names = basename(file.binary.path), file.binary.linkage.soname
    return {name.lower() for name in names if name}
