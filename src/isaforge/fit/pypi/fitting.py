"""Fitting a list of requirements, and saying at which line a failure began."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from isaforge.artifacts.wheel_platform import WheelPlatform
from isaforge.base.errors import InvalidInputError, IsaforgeError, Problem
from isaforge.base.progress import SILENT, Progress
from isaforge.base.text import redact
from isaforge.fit.entry import Entry, conflict_error
from isaforge.fit.pypi.backend import PypiBackend
from isaforge.fit.pypi.distribution import Distribution
from isaforge.fit.pypi.inputs import Requirements, is_direct
from isaforge.fit.pypi.memory import Found, SearchMemory
from isaforge.fit.pypi.resolver import ResolverError
from isaforge.fit.pypi.verdicts import BUILT_ON_INSTALLING
from isaforge.fit.results import Part
from isaforge.fit.search.backend import ConflictError
from isaforge.fit.search.engine import search
from isaforge.fit.search.results import Fitted, Outlook
from isaforge.isa.cpu import Cpu


def fit_requirements(
    wanted: Requirements,
    platform: WheelPlatform,
    cpus: Sequence[Cpu],
    *,
    allow: Collection[str] = (),
    progress: Progress = SILENT,
) -> Part[Distribution]:
    """The newest environment that runs. A repository that cannot be reached is left unaudited."""
    backend = PypiBackend(wanted, platform, cpus, progress)
    memory = SearchMemory(
        backend, [platform, sorted(allow), *(sorted(cpu.features) for cpu in cpus)]
    )
    try:
        if not (found := memory.recall()):
            memory.keep(found := _search(backend, allow, progress))
    except ConflictError as conflict:
        raise conflict_error(conflict, [*wanted.requested, *wanted.constraints]) from None
    except ResolverError as error:
        if not (lost := next((e for e in wanted.requested if _is_about(error, e)), None)):
            raise _resolver_error(error, wanted) from None
        rest = replace(wanted, requested=tuple(each for each in wanted.requested if each != lost))
        part = fit_requirements(rest, platform, cpus, allow=allow, progress=progress)
        return _with_unread(part, lost, error.message)
    entries = (*_named(wanted.requested, found.fitted.packages), *wanted.constraints)
    return Part("pypi", found.fitted, entries, platform.minor, sources=found.sources)


def _search(backend: PypiBackend, allow: Collection[str], progress: Progress) -> Found:
    fitted = _sdists_unaudited(search(backend, allow=allow, progress=progress))
    unfit = ((each.cause.package.name, each.cause.package.version) for each in fitted.unfit)
    with_source = (each for each in unfit if backend.catalogue.has_sdist(*each))
    return Found(fitted, {name: f"{name}=={version}" for name, version in with_source})


def _sdists_unaudited(fitted: Fitted[Distribution]) -> Fitted[Distribution]:
    """An sdist that the user's own bounds call for is not known to fail."""
    sdists = {each.name for each in fitted.packages if each.kind == "sdist" and each.url}
    failing = {name for name in sdists if fitted.outlooks[name].runs == "no"}
    return replace(
        fitted,
        outlooks={**fitted.outlooks, **dict.fromkeys(failing, BUILT_ON_INSTALLING)},
        unfit=tuple(each for each in fitted.unfit if each.cause.package.name not in failing),
        allowed=tuple(each for each in fitted.allowed if each.package.name not in failing),
    )


def _named(entries: Sequence[Entry], packages: Sequence[Distribution]) -> list[Entry]:
    """Each bare path or address, with the name that the resolver found for it."""

    def name_of(entry: Entry) -> str | None:
        matching = (each.name for each in packages if _ends_alike(entry.text, each.url))
        return next(matching, None)

    return [each if each.name else replace(each, name=name_of(each)) for each in entries]


def _ends_alike(requirement: str, url: str) -> bool:
    last = url.rstrip("/").rpartition("/")[2]
    return bool(last) and last in re.split(r"[/\\@#\[ ;]", requirement)


def _is_about(error: ResolverError, entry: Entry) -> bool:
    address = re.search(r"(?:git\+)?\w+://[^\s#\[;]+", redact(entry.text))
    return address is not None and is_direct(entry) and address[0] in error.message


def _with_unread(part: Part[Distribution], entry: Entry, reason: str) -> Part[Distribution]:
    name = entry.name or redact(entry.text).removeprefix("-e ")
    unread = Outlook("unaudited", doubt=f"neither it nor its dependencies could be read: {reason}")
    fitted = replace(
        part.fitted,
        packages=(*part.fitted.packages, Distribution(name, "", "direct")),
        outlooks={**part.fitted.outlooks, name: unread},
    )
    return replace(part, fitted=fitted, entries=(*part.entries, replace(entry, name=name)))


def _resolver_error(error: ResolverError, wanted: Requirements) -> IsaforgeError:
    options = wanted.options
    remedy = "check the index's address and the network, then run the command again"
    for place in filter(None, [options.index_url, *options.extra_index_urls, *options.find_links]):
        if place.file and redact(place.text).rstrip("/") in error.message:
            message = f"the index does not answer: {error.message}"
            return InvalidInputError([Problem(place.file, place.line, message, remedy)])
    return IsaforgeError(f"uv cannot resolve the requirements: {error.message}", remedy)
