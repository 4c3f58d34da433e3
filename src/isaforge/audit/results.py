"""What an audit finds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from isaforge.binary.cuda import CudaTargets
from isaforge.binary.image import X86_64
from isaforge.isa.features import level_covering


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


@dataclass(frozen=True)
class Linkage:
    """How a binary comes to be loaded, which decides whether its needs are its package's."""

    role: Literal["executable", "module", "library", "object"] = "library"
    """`module`: a Python extension. `object`: input to a linker, which nothing loads."""
    soname: str | None = None
    needed: tuple[str, ...] = ()
    checks_cpu: bool = False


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
    """The package chooses whether to load it, so its needs are not the package's."""
    side: bool = False
    """Optional only because it is one of many modules: whoever uses it meets its needs."""
    unanalysed: tuple[str, ...] = ()
    """What part of its code could not be analysed, and why."""
    linkage: Linkage = Linkage()
    accepted: tuple[str, ...] = ()
    """Those of the accepted symbol patterns without which it would require more."""
    code_digest: str | None = None
    """Equal for two binaries whose executable sections are the same."""
    half_precision: frozenset[str] = frozenset()
    """F16C, where it is used with no check but so little that only half-precision work meets it."""

    @property
    def side_needs(self) -> frozenset[str]:
        """What some uses of its package would crash without, though ordinary use does not."""
        if self.side:
            return self.requires
        return frozenset() if self.optional else self.half_precision

    @property
    def level(self) -> int | None:
        """The lowest level that covers `requires`; None for another architecture."""
        return level_covering(self.requires) if self.architecture == X86_64 else None


@dataclass(frozen=True)
class CodeAudit:
    """The verdict on the binaries of one package, taken together."""

    requires: frozenset[str] = frozenset()
    dispatched: frozenset[str] = frozenset()
    binaries: tuple[BinaryAudit, ...] = ()
