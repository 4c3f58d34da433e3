"""The verdict on a package's binaries together.

A package may hold one library built several times, and load the build that suits the CPU. Then it
requires only what the most modest build does. The choice is made in Python, which is not read:
the builds are known by their names, and by needing different things.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from posixpath import basename

from isaforge.audit.analysis.names import CPU_WORD
from isaforge.audit.results import BinaryAudit, CodeAudit
from isaforge.binary.image import X86_64
from isaforge.isa.features import CONDA_FLOOR, level_covering, level_features, prerequisites

_NAMES_A_CPU = re.compile(CPU_WORD, re.IGNORECASE)
# These say less, so the rest of two names must agree.
_MAY_NAME_A_BUILD = re.compile(
    r"(?<![a-z])(?:v[1-4]|level_?[1-4]|fast|native|opt|optimi[sz]ed|simd|sse2?|generic|base|baseline"
    r"|basic|default|fallback|portable|compat|legacy|scalar|no_?avx2?|x86[-_]64|cuda\d*)"
    r"(?![a-z0-9])|[^a-z0-9]",
    re.IGNORECASE,
)
_MODULES_TO_A_SIDE_MODULE = 20
_REPAIR_HASH = re.compile(r"-[0-9a-f]{8}(?=[-.])")


def audit_code(binaries: Mapping[str, BinaryAudit]) -> CodeAudit:
    """Sum up the binaries of one package, given by their paths within it."""
    placed = [
        replace(binary, path=path, evidence=tuple(replace(e, file=path) for e in binary.evidence))
        for path, binary in sorted(binaries.items())
    ]
    optional = _optional([each for each in placed if each.architecture == X86_64])
    side = _side_modules([each for each in placed if each.path not in optional])
    optional |= side
    placed = [replace(b, optional=b.path in optional, side=b.path in side) for b in placed]
    requires = frozenset().union(*(each.requires for each in placed if not each.optional))
    used = frozenset().union(*(b.requires | b.dispatched | b.half_precision for b in placed))
    unguarded = requires.union(*(each.side_needs for each in placed))
    return CodeAudit(requires, used - unguarded, tuple(placed))


def _optional(binaries: list[BinaryAudit]) -> set[str]:
    """The paths of the binaries that are loaded only by choice, or never."""
    objects = {each.path for each in binaries if each.linkage.role == "object"}
    if len(objects) == len(binaries) == 1:
        return set()
    binaries = [each for each in binaries if each.path not in objects]
    chosen = _chosen(binaries)
    providers = _providers(binaries)
    serves_chosen = _closure([each for each in binaries if each.path in chosen], providers, set())
    loaded = [each for each in binaries if each.path not in serves_chosen]
    checked = {
        name.lower() for each in binaries if each.linkage.checks_cpu for name in each.linkage.needed
    }
    # Linking a build is harmless if one of its users can check the CPU, and loading runs nothing.
    guarded = {
        each.path
        for name in checked
        for each in providers.get(name, [])
        if each.path in chosen and all(e.certainty != "certain" for e in each.evidence)
    }
    return objects | serves_chosen - (_closure(loaded, providers, chosen) - guarded)


def _side_modules(binaries: list[BinaryAudit]) -> set[str]:
    """The few modules of a large package that use more of v2 than the rest, and not on import.

    Vendored code often turns SSE4 on for itself. AVX is never let off like this, nor is a library.
    """
    modules = [each for each in binaries if each.linkage.role == "module"]
    needy = [each for each in binaries if each.requires - CONDA_FLOOR]
    linked = {name.lower() for each in binaries for name in each.linkage.needed}
    if _MODULES_TO_A_SIDE_MODULE * len(needy) <= len(modules) and all(
        each.linkage.role == "module"
        and each.requires <= level_features(2)
        and basename(each.path).lower() not in linked
        and all(e.certainty != "certain" or e.feature in CONDA_FLOOR for e in each.evidence)
        for each in needy
    ):
        return {each.path for each in needy}
    return set()


def _chosen(binaries: list[BinaryAudit]) -> set[str]:
    """The builds that have a more modest sibling."""
    by_plain_name: dict[str, list[BinaryAudit]] = {}
    for binary in binaries:
        by_plain_name.setdefault(_plain_name(binary.path), []).append(binary)
    return {
        binary.path
        for binary in binaries
        if binary.requires
        and any(
            _needs_less(sibling, binary)
            for sibling in (*by_plain_name[_plain_name(binary.path)], *_family(binary, binaries))
        )
    }


def _plain_name(path: str) -> str:
    path = _REPAIR_HASH.sub("", path.replace("glibc-hwcaps/", ""))
    return _MAY_NAME_A_BUILD.sub("", _NAMES_A_CPU.sub("", path))


def _family(binary: BinaryAudit, binaries: list[BinaryAudit]) -> Iterator[BinaryAudit]:
    """For `libm_avx2.so`, the files beside it that begin `libm`, whatever they go on to say."""
    name = basename(binary.path)
    found = _NAMES_A_CPU.search(name)
    stem = name[: found.start()].rstrip("-_.") if found else ""
    if stem.removeprefix("lib"):
        prefix = binary.path.removesuffix(name) + stem
        family = [each for each in binaries if each.path.startswith(prefix)]
        yield from (each for each in family if each.linkage.role == binary.linkage.role)


def _needs_less(modest: BinaryAudit, other: BinaryAudit) -> bool:
    if level_covering(modest.requires) != level_covering(other.requires):
        return level_covering(modest.requires) < level_covering(other.requires)
    return _implied(modest.requires) < _implied(other.requires)


def _implied(features: frozenset[str]) -> frozenset[str]:
    return features.union(*map(prerequisites, features))


def _providers(binaries: list[BinaryAudit]) -> dict[str, list[BinaryAudit]]:
    """By the names that they are asked for, in lower case, since Windows ignores case."""
    providers: dict[str, list[BinaryAudit]] = {}
    for binary in binaries:
        for name in {basename(binary.path).lower(), (binary.linkage.soname or "").lower()}:
            providers.setdefault(name, []).append(binary)
    return providers


def _closure(
    roots: Iterable[BinaryAudit], providers: Mapping[str, list[BinaryAudit]], chosen: set[str]
) -> set[str]:
    """The paths of `roots`, and of the libraries that they cannot run without."""
    pending = list(roots)
    found = {binary.path for binary in pending}
    while pending:
        binary = pending.pop()
        for name in binary.linkage.needed:
            candidates = providers.get(name.lower(), [])
            unchosen = [each for each in candidates if each.path not in chosen]
            for library in unchosen or candidates:
                if library.path not in found:
                    found.add(library.path)
                    pending.append(library)
    return found
