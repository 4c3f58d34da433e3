"""What the search works with, and what it finds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, Literal, Protocol, TypeVar, runtime_checkable

from isaforge.audit.results import Evidence


@runtime_checkable
class Candidate(Protocol):
    """One file that an installer may choose."""

    def __hash__(self) -> int: ...

    @property
    def name(self) -> str: ...

    @property
    def version(self) -> str: ...

    @property
    def size(self) -> int | None:
        """Of its download, in bytes."""


P = TypeVar("P", bound=Candidate)
P_co = TypeVar("P_co", bound=Candidate, covariant=True)


@dataclass(frozen=True)
class Outlook:
    """How a package will fare on all the CPUs together."""

    runs: Literal["yes", "no", "unsure", "unaudited"] = "yes"
    missing: frozenset[str] = frozenset()
    """What it requires, and one of the CPUs lacks."""
    evidence: Evidence | None = None
    doubt: str | None = None
    """Why it is `unsure` or `unaudited`, or is `no` with nothing missing."""


@dataclass(frozen=True)
class Cause:
    """The package that would have been installed, and why it must not be."""

    package: Candidate
    outlook: Outlook

    @property
    def reason(self) -> str:
        """`numpy 2.5.5 requires SSE4.2`"""
        from isaforge.audit.wording import leading
        from isaforge.isa.features import display

        package, outlook = self.package, self.outlook
        why = f"requires {display(leading(outlook.missing))}" if outlook.missing else outlook.doubt
        return f"{package.name} {package.version} {why}"


@dataclass(frozen=True)
class Amendment:
    """One thing to add to what the user asked for."""

    kind: Literal["bound", "add", "swap"]
    """`bound`: `spec` limits the package `name`, if that is installed.
    `add`: `spec` is requested too, for the sake of the package `name`.
    `swap`: the package `spec` is requested in place of the package `name`."""
    name: str
    spec: str
    """In the installer's own syntax, with the name: `numpy<2.4`, `polars[rtcompat]`."""
    cause: Cause

    @property
    def reason(self) -> str:
        return self.cause.reason


@dataclass(frozen=True)
class Unfit:
    """A package that does not run, and that no change avoids."""

    cause: Cause
    chains: tuple[tuple[str, ...], ...]
    """For each request that brings it, the names from that request down to it."""
    tried: tuple[str, ...]
    """The versions of it that were audited and do not run, the newest first."""
    runs: Candidate | None = None
    """Its newest build that runs by itself, and that the rest of the environment rules out."""
    conflict: str | None = None
    """The solver's account of what rules that build out."""
    own_builds: tuple[str, ...] = ()
    """Why each of the project's own builds for old CPUs does not help."""


@dataclass(frozen=True)
class Fitted(Generic[P_co]):
    """The changes, and the environment that an installer makes with them."""

    packages: tuple[P_co, ...]
    changes: tuple[Amendment, ...]
    outlooks: Mapping[str, Outlook]
    """By name, for each of `packages`."""
    unfit: tuple[Unfit, ...] = ()
    allowed: tuple[Cause, ...] = ()
    """Those that do not run, and that the user allowed."""
