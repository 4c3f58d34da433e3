"""What an audit finds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal

from isaforge.binary.cuda import CudaTargets
from isaforge.binary.image import X86_64
from isaforge.isa.features import level_covering

Runs = Literal["yes", "no", "unsure"]

Scope = Literal["loading", "throughout", "use", "exports"]
"""When an instruction runs. `loading`: as soon as its file is loaded. `throughout`: in most uses,
because the file was compiled for it. `use`: a program's or a module's own work comes to it.
`exports`: only when another binary calls certain exports."""


@dataclass(frozen=True)
class Evidence:
    """Why a binary is held to require a feature."""

    feature: str
    certainty: Literal["certain", "inferred"]
    """Certain: unguarded on the load path, or declared in the ISA note."""
    reason: str
    file: str
    function: str | None = None
    address: int | None = None
    instruction: str | None = None
    call_path: tuple[str, ...] = ()
    """From a constructor or module entry down to `function`, where there is such a path."""
    rule: str | None = None
    """The name of the rule that found it."""
    scope: Scope = "use"
    exports: tuple[str, ...] = ()
    """The raw names of the exports that lead to it, where the scope is `exports`."""


@dataclass(frozen=True)
class Hazard:
    """A CPU check that sends some CPUs to an instruction that they lack.

    Older and newer CPUs may both be safe, so the feature is not a requirement.
    """

    evidence: Evidence
    having: frozenset[str] = frozenset()
    without: frozenset[str] = frozenset()

    def strikes(self, features: frozenset[str]) -> bool:
        """Whether a CPU with these features is sent there."""
        lacked = {self.evidence.feature, *self.without}
        return self.having <= features and lacked.isdisjoint(features)


@dataclass(frozen=True)
class Doubt:
    """Why it cannot be told whether a CPU that lacks one of `features` would crash."""

    reason: str
    features: frozenset[str]
    on_loading: bool = False
    """It is about loading, so that an import as that CPU settles it."""


@dataclass(frozen=True)
class SmokeTest:
    """What came of running some of an artifact's code as one CPU."""

    target: str
    """What was done: "importing numpy"."""
    outcome: Literal["passed", "crashed", "refused", "broken", "inconclusive"]
    """`refused`: it failed without crashing, as that CPU alone. `broken`: it fails as any."""
    message: str
    cpu: frozenset[str]


@dataclass(frozen=True)
class Answer:
    """An exported function or variable that tells other binaries about the CPU."""

    symbol: str
    values: tuple[tuple[tuple[str, ...], int], ...] = ()
    """Pairs of a CPU's features and the value on that CPU, where it could be worked out."""


def symbol_set(symbols: Iterable[str]) -> str:
    """Short digests of the symbols. An environment's C++ names would fill 30 MB of cache."""
    return " ".join(sorted(map(symbol_digest, set(symbols))))


def symbols_in(packed: str, candidates: Iterable[str]) -> list[str]:
    """Those of `candidates` that a `symbol_set` holds."""
    held = set(packed.split())
    return [symbol for symbol in candidates if symbol_digest(symbol) in held]


def symbol_digest(symbol: str) -> str:
    return blake2b(symbol.encode(errors="backslashreplace"), digest_size=5).hexdigest()


@dataclass(frozen=True)
class Linkage:
    """How a binary comes to be loaded, which decides whether its needs are its package's."""

    role: Literal["executable", "module", "library", "object"] = "library"
    """`module`: a Python extension. `object`: input to a linker, which nothing loads."""
    soname: str | None = None
    needed: tuple[str, ...] = ()
    checks_cpu: bool = False
    imports: str = ""
    """The `symbol_set` of what it uses from other binaries with no CPU check on the way."""
    checked_imports: str = ""
    """The `symbol_set` of what it uses only after a CPU check."""
    reports: tuple[Answer, ...] = ()
    exports_name_cpus: bool = False
    """Whether all that it exports is named like `sort_avx2`."""


@dataclass(frozen=True)
class BinaryAudit:
    """The verdict on one executable or library."""

    path: str
    format: str
    architecture: str
    requires: frozenset[str] = frozenset()
    dispatched: frozenset[str] = frozenset()
    evidence: tuple[Evidence, ...] = ()
    cuda: CudaTargets | None = None
    optional: bool = False
    """Ordinary use does not load it on every CPU, so its needs are not the package's."""
    side: bool = False
    """Optional, though nothing keeps it from an older CPU: whoever uses it meets its needs."""
    unanalysed: tuple[str, ...] = ()
    """What part of its code could not be analysed, and why."""
    linkage: Linkage = Linkage()
    accepted: tuple[str, ...] = ()
    """Those of the accepted symbol patterns without which it would require more."""
    code_digest: str | None = None
    """Equal for two binaries whose executable sections are the same."""
    half_precision: frozenset[str] = frozenset()
    """F16C, where it is used with no check but so little that only half-precision work meets it."""
    hazards: tuple[Hazard, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    notes: tuple[str, ...] = ()
    """What bears on the verdict without putting it in doubt."""
    uncalled: frozenset[str] = frozenset()
    """The features that only exports need, where nothing calls those exports."""
    why_unused: str | None = None
    """Why it is optional, or its exports are taken to be uncalled, as a clause."""

    @property
    def needs(self) -> frozenset[str]:
        """What its package requires on its account."""
        if self.optional:
            return frozenset()
        exported = (each.feature for each in self.evidence if each.scope == "exports")
        return self.requires.union(exported) - self.uncalled - self.half_precision

    @property
    def on_loading(self) -> frozenset[str]:
        """The features without which it cannot even be loaded."""
        # In a program, what `main` always runs is certain too.
        is_library = self.linkage.role != "executable"
        return frozenset(
            each.feature
            for each in self.evidence
            if each.scope == "loading" or (is_library and each.certainty == "certain")
        )

    @property
    def if_used(self) -> frozenset[str]:
        """What it needs only in a use that is not ordinary, or on a CPU that is not given it."""
        return self.requires if self.optional else self.uncalled

    @property
    def side_needs(self) -> frozenset[str]:
        """What some uses of its package would crash without, though ordinary use does not."""
        if self.side:
            return self.requires
        if self.optional:
            return frozenset()
        return self.half_precision | (self.uncalled & self.requires)

    @property
    def level(self) -> int | None:
        """The lowest level that covers `requires`; None for another architecture."""
        return level_covering(self.requires) if self.architecture == X86_64 else None


@dataclass(frozen=True)
class Scripts:
    """What a package's Python files and launchers say about its binaries."""

    libraries: frozenset[str] = frozenset()
    """The stems of the libraries that they name, as one does to load it with ctypes."""
    imported: frozenset[str] = frozenset()
    """The modules named for a CPU that an `__init__.py` imports on every CPU."""
    choose: bool = False
    """Whether one of them branches on what the CPU has."""

    def __or__(self, other: Scripts) -> Scripts:
        libraries, imported = self.libraries | other.libraries, self.imported | other.imported
        return Scripts(libraries, imported, self.choose or other.choose)


NO_SCRIPTS = Scripts()


@dataclass(frozen=True)
class Verdict:
    """Whether an artifact runs on one CPU."""

    runs: Runs
    lacks: frozenset[str] = frozenset()
    """The features that it would use and that the CPU does not have."""
    reason: str = ""
    """Why it is not `yes`, as a clause: "it requires AVX"."""
    evidence: tuple[Evidence, ...] = ()
    """For what the CPU lacks, the strongest first."""
    if_used: tuple[Evidence, ...] = ()
    """Code that would crash there, and that ordinary use does not come to."""
