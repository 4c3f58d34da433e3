"""Builds that stand in for each other, of which the CPU decides the one that is used.

They are known by their names, and by needing different things. They may lie side by side in one
package, or each in a package of its own.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from posixpath import basename

from isaforge.audit.results import BinaryAudit, Hazard
from isaforge.audit.usage.links import Installed
from isaforge.audit.usage.names import CPU_NAME, named_for_cpu, names_a_build, plain_name
from isaforge.isa.features import display, level_covering, prerequisites

# For a word in a build's name: the feature that a chooser would ask for, and the next one up.
_PROMISES = {
    "sse41": ("sse4_1", "avx"),
    "sse4": ("sse4_2", "avx"),
    "sse42": ("sse4_2", "avx"),
    "avx": ("avx", "avx2"),
    "avx2": ("avx2", "avx512f"),
}
_RUNTIME = re.compile(r"(?:.*site-packages/)?(?P<stem>[^/]+?)(?P<word>_[^/_]+)?(?P<rest>/.+)")


def with_modest_sibling(files: Sequence[Installed]) -> Iterator[tuple[Installed, Installed]]:
    """Among one package's files, each build that has a more modest one, with that one."""
    demanding = [each for each in files if _is_demanding(each.binary)]
    by_plain_name: dict[str, list[Installed]] = defaultdict(list)
    for file in files if demanding else ():
        by_plain_name[plain_name(file.binary.path)].append(file)
    for file in demanding:
        siblings = [*by_plain_name[plain_name(file.binary.path)], *_family(file, files)]
        if modest := _more_modest(siblings, file):
            yield file, modest


def with_modest_runtime(files: Iterable[Installed]) -> Iterator[tuple[Installed, Installed]]:
    """Each module of which another package holds a more modest build, with that build.

    The two have one path but for the last word of the top folder, and that word names a build in
    one of them: `_runtime_32/core.so` and `_runtime_compat/core.so`.
    """
    groups: dict[tuple[str, str], list[tuple[Installed, bool]]] = defaultdict(list)
    for file in files:
        if file.binary.linkage.role == "module" and (path := _RUNTIME.fullmatch(file.binary.path)):
            is_marked = names_a_build(path["word"] or "")
            groups[path["stem"], path["rest"]].append((file, is_marked))
            if path["word"]:  # `fast_lib/` beside `fast_lib_compat/`
                groups[path["stem"] + path["word"], path["rest"]].append((file, False))
    for group in groups.values():
        for file, is_marked in group:
            others = [
                other
                for other, other_is_marked in group
                if other.package is not file.package and (is_marked or other_is_marked)
            ]
            if modest := _more_modest(others, file):
                yield file, modest


def beyond_its_name(build: BinaryAudit) -> tuple[Hazard, ...]:
    """A build named for AVX is given to CPUs with AVX, so it had better not need AVX2."""
    words = {word.lower() for word in CPU_NAME.findall(build.path)}
    if len(words) != 1 or not (promise := _PROMISES.get(re.sub(r"[-_.]", "", words.pop()))):
        return ()
    named, too_new = promise
    reason = f"its name offers it to every CPU with {display([named])}, but "
    return tuple(
        Hazard(replace(each, reason=reason + each.reason), frozenset({named}))
        for each in build.evidence
        if each.feature == too_new and each.scope in ("loading", "throughout")
    )


def _is_demanding(binary: BinaryAudit) -> bool:
    return bool(binary.requires) or _is_known_by_name_alone(binary)


def _is_known_by_name_alone(binary: BinaryAudit) -> bool:
    """A build for a new CPU may show no requirement, only code that is unreadable or in doubt."""
    is_troubled = bool(binary.unanalysed or binary.doubts or binary.hazards)
    return is_troubled and not binary.requires and named_for_cpu(binary.path)


def _family(file: Installed, files: Sequence[Installed]) -> Iterator[Installed]:
    """For `libm_avx2.so`, the files beside it that begin `libm`, whatever they go on to say."""
    path, role = file.binary.path, file.binary.linkage.role
    name = basename(path)
    found = CPU_NAME.search(name)
    stem = name[: found.start()].rstrip("-_.") if found else ""
    if stem.removeprefix("lib"):
        prefix = path.removesuffix(name) + stem
        family = (each for each in files if each.binary.path.startswith(prefix))
        yield from (each for each in family if each.binary.linkage.role == role)


def _more_modest(candidates: Iterable[Installed], file: Installed) -> Installed | None:
    modest = (each for each in candidates if _needs_less(each.binary, file.binary))
    return min(modest, key=lambda each: len(_implied(each.binary.requires)), default=None)


def _needs_less(modest: BinaryAudit, other: BinaryAudit) -> bool:
    if _is_known_by_name_alone(modest) or _is_known_by_name_alone(other):
        return not _is_known_by_name_alone(modest)
    if level_covering(modest.requires) != level_covering(other.requires):
        return level_covering(modest.requires) < level_covering(other.requires)
    return _implied(modest.requires) < _implied(other.requires)


def _implied(features: frozenset[str]) -> frozenset[str]:
    return features.union(*map(prerequisites, features))
