"""What each package requires, given what is loaded and called."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from isaforge.artifacts.members import one_line
from isaforge.audit.results import BinaryAudit, Doubt, Evidence, Hazard
from isaforge.audit.usage.calls import Calls
from isaforge.audit.usage.links import Installed, PackageCode
from isaforge.audit.usage.loading import Aside, set_aside
from isaforge.binary.image import X86_64


@dataclass(frozen=True)
class CodeAudit:
    """The verdict on the binaries of one package, taken together."""

    binaries: tuple[BinaryAudit, ...]
    requires: frozenset[str]
    dispatched: frozenset[str]
    hazards: tuple[Hazard, ...]
    doubts: tuple[Doubt, ...]


def audit_code(packages: Sequence[PackageCode]) -> list[CodeAudit]:
    """Judge packages that are installed together."""
    files = [[Installed(package, binary) for binary in package.binaries] for package in packages]
    native = [[each for each in own if each.binary.architecture == X86_64] for own in files]
    aside = set_aside(native)
    calls = Calls([each for own in native for each in own if each not in aside], packages)
    return [_summed(own, aside, calls) for own in files]


def placed(binary: BinaryAudit, path: str) -> BinaryAudit:
    """The verdict on some bytes, as that on a file of a package."""

    def there(evidence: Evidence) -> Evidence:
        function = evidence.function and one_line(evidence.function)
        call_path = tuple(map(one_line, evidence.call_path))
        return replace(evidence, file=path, function=function, call_path=call_path)

    hazards = tuple(replace(each, evidence=there(each.evidence)) for each in binary.hazards)
    return replace(binary, path=path, evidence=tuple(map(there, binary.evidence)), hazards=hazards)


def _summed(files: Sequence[Installed], aside: dict[Installed, Aside], calls: Calls) -> CodeAudit:
    binaries = tuple(_marked(file, aside.get(file), calls) for file in files)
    loaded = [each for each in binaries if not each.optional]
    requires = frozenset().union(*(each.needs for each in loaded))
    used = frozenset().union(*(b.requires | b.dispatched | b.half_precision for b in binaries))
    unguarded = requires.union(*(each.side_needs for each in binaries))
    doubts = [replace(d, reason=f"{b.path}: {d.reason}") for b in loaded for d in b.doubts]
    doubts += filter(None, (aside[file].doubt for file in files if file in aside))
    holders: list[BinaryAudit | Aside] = [
        *loaded,
        *(aside[each] for each in files if each in aside),
    ]
    hazards = tuple(hazard for each in holders for hazard in each.hazards)
    return CodeAudit(binaries, requires, used - unguarded, hazards, tuple(doubts))


def _marked(file: Installed, aside: Aside | None, calls: Calls) -> BinaryAudit:
    uncalled = frozenset() if aside else calls.uncalled(file)
    why = aside.reason if aside else "nothing calls the exports that need it" if uncalled else None
    optional, side = bool(aside), bool(aside and aside.side)
    return replace(file.binary, optional=optional, side=side, uncalled=uncalled, why_unused=why)
