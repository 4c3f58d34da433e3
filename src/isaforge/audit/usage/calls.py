"""Which needs of a loaded binary lie behind exports that nothing calls."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from posixpath import basename

from isaforge.audit.analysis.names import is_mangled, names_a_cpu
from isaforge.audit.results import BinaryAudit, symbol_digest, symbols_in
from isaforge.audit.usage.links import Installed, Links, PackageCode
from isaforge.audit.usage.names import is_for_linking, library_stem
from isaforge.isa.features import level_of

_LIBRARIES = ("library", "object")
_OPENERS = ("dlopen", "LoadLibraryA", "LoadLibraryW", "LoadLibraryExA", "LoadLibraryExW")


class Calls:
    """A symbol is matched by name, whichever library its importer links, as ELF's loader does."""

    def __init__(self, loaded: Sequence[Installed], packages: Sequence[PackageCode]) -> None:
        self._loaded, self._packages = loaded, packages

    def uncalled(self, file: Installed) -> frozenset[str]:
        """The features that only its exports need, where none of those exports is called."""
        exported = [each for each in file.binary.evidence if each.scope == "exports"]
        if not exported or self._has_unseen_callers(file):
            return frozenset()
        called = {each.feature for each in exported if any(map(self._is_called, each.exports))}
        if self._is_named_by_a_script(file):  # which looks up C's names, and not those of C++
            called |= {each.feature for each in exported if not all(map(is_mangled, each.exports))}
        inner = {each.feature for each in file.binary.evidence if each.scope != "exports"}
        return frozenset(each.feature for each in exported) - called - inner

    def _is_named_by_a_script(self, file: Installed) -> bool:
        binary = file.binary
        # Another package's script would look only where libraries are shared.
        named = self._named if is_for_linking(binary.path) else file.package.scripts.libraries
        return binary.linkage.role in _LIBRARIES and library_stem(binary.path) in named

    def _has_unseen_callers(self, file: Installed) -> bool:
        """Whether it is a library whose callers are out of sight, so any export may be called."""
        binary, package = file.binary, file.package
        if binary.linkage.role not in _LIBRARIES or self._links.users(file):
            return False
        stem = library_stem(binary.path)
        is_main = len(package.binaries) == 1 or stem == library_stem(package.name or "")
        if not is_for_linking(binary.path):
            is_plugin = binary.format != "PE" and not basename(binary.path).startswith("lib")
            return is_plugin or is_main or _opens_libraries(package)
        # Alone, a package is judged for whoever links it. In company, the callers are all known.
        return is_main and (len(self._packages) == 1 or not _holds_kernels(binary))

    def _is_called(self, symbol: str) -> bool:
        # What checks the CPU calls `sum_avx2` after doing so, however far away the check is.
        imported = self._imported_blindly if names_a_cpu(symbol) else self._imported
        return symbol_digest(symbol) in imported

    @cached_property
    def _links(self) -> Links:
        return Links(self._loaded)

    @cached_property
    def _named(self) -> set[str]:
        return set().union(*(each.scripts.libraries for each in self._packages))

    @cached_property
    def _imported(self) -> set[str]:
        return _imports(self._loaded)

    @cached_property
    def _imported_blindly(self) -> set[str]:
        return _imports([each for each in self._loaded if not each.binary.linkage.checks_cpu])


def _opens_libraries(package: PackageCode) -> bool:
    linkages = (each.linkage for each in package.binaries)
    imports = " ".join(f"{each.imports} {each.checked_imports}" for each in linkages)
    return bool(package.scripts.libraries or symbols_in(imports, _OPENERS))


def _holds_kernels(library: BinaryAudit) -> bool:
    """A few functions with SSE4 may be all that a compiler made of being told to assume it.

    In a library that checks the CPU, they are more likely for a caller to choose.
    """
    return library.linkage.checks_cpu or any(
        level_of(each.feature) not in (1, 2) or any(map(names_a_cpu, each.exports))
        for each in library.evidence
        if each.scope == "exports"
    )


def _imports(files: Sequence[Installed]) -> set[str]:
    return {digest for each in files for digest in each.binary.linkage.imports.split()}
