"""Which binaries ordinary use loads on every CPU.

Each one counts, unless a rule here sets it aside: a program can be started, a module imported, and
a library that nothing links opened by its name.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from posixpath import basename

from isaforge.audit.results import BinaryAudit, Doubt, Hazard
from isaforge.audit.usage.builds import beyond_its_name, with_modest_runtime, with_modest_sibling
from isaforge.audit.usage.links import Installed, Links
from isaforge.audit.usage.names import is_in_sysroot, is_test_file, module_name, named_for_cpu
from isaforge.isa.features import CONDA_FLOOR, level_features

_MODULES_TO_A_SIDE_MODULE = 20
"""scipy has one such module among a hundred. With fewer than this, any of them may be its core."""


@dataclass(frozen=True)
class Aside:
    """Why a binary's needs are not its package's."""

    reason: str
    side: bool = False
    """Nothing keeps it from an older CPU; it is only that ordinary use does not load it."""
    doubt: Doubt | None = None
    hazards: tuple[Hazard, ...] = ()
    """Where a CPU that is given this build would crash in it."""


def set_aside(packages: Sequence[Sequence[Installed]]) -> dict[Installed, Aside]:
    """The binaries that are loaded only by choice, or never."""
    never = {file: why for files in packages for file, why in _never_loaded(files)}
    packages = [[each for each in files if each not in never] for files in packages]
    files = [file for each in packages for file in each]
    links = Links(files)

    chosen = {file: why for each in packages for file, why in _chosen(each, links)}
    for file, modest in with_modest_runtime(files):
        chosen[file] = Aside(f"{modest.package.name} is installed to stand in for it")
    aside = {file: why for each in packages for file, why in _test_files(each)}
    for file, why in chosen.items():
        served = links.closure([file], ())
        reason = f"only {basename(file.binary.path)} links it"
        inherited = replace(why, reason=reason, doubt=None, hazards=())
        aside |= {each: inherited for each in served if each.package is file.package}
    aside |= chosen

    loaded = links.closure((each for each in files if each not in aside), chosen)
    loaded -= {each for each in chosen if _is_linked_harmlessly(each, links)}
    aside = {file: why for file, why in aside.items() if file not in loaded}
    for each in packages:
        aside |= _side_modules([file for file in each if file in loaded], links)
    return never | aside


def _never_loaded(files: Sequence[Installed]) -> Iterator[tuple[Installed, Aside]]:
    has_own = any(each.binary.format == each.package.format for each in files)
    for file in files:
        if has_own and file.binary.format != file.package.format:
            yield file, Aside("it is for another operating system")
        elif is_in_sysroot(file.binary.path):
            yield file, Aside("it lies in a sysroot, which compilers only link against", side=True)
        elif file.binary.linkage.role == "object" and len(files) > 1:
            yield file, Aside("it is an object file, which only a linker reads")


def _test_files(files: Sequence[Installed]) -> Iterator[tuple[Installed, Aside]]:
    tests = [each for each in files if is_test_file(each.binary.path)]
    if tests and (tests[0].package.name or len(tests) < len(files)):
        yield from ((each, Aside("it lies among the tests", side=True)) for each in tests)


def _chosen(files: Sequence[Installed], links: Links) -> Iterator[tuple[Installed, Aside]]:
    """One package's builds that are meant for newer CPUs only."""
    builds = dict(with_modest_sibling(files))
    checks_cpu = any(each.binary.linkage.checks_cpu for each in files if each not in builds)
    for file, modest in builds.items():
        if not _is_imported_regardless(file, checks_cpu):
            reason = f"{modest.binary.path} is there for older CPUs"
            doubt = _doubt_about_choice(file, checks_cpu)
            yield file, Aside(reason, doubt=doubt, hazards=beyond_its_name(file.binary))
    for file in files:
        binary = file.binary
        if file in builds or not binary.requires:
            continue
        if users := links.users(file):
            if named_for_cpu(binary.path) and all(each.binary.linkage.checks_cpu for each in users):
                yield file, Aside("all that links it checks the CPU")
        elif checks_cpu and binary.linkage.exports_name_cpus and not binary.on_loading:
            yield file, Aside("all its exports are named for CPUs, and its package checks the CPU")


def _is_imported_regardless(file: Installed, checks_cpu: bool) -> bool:
    """A module that is always imported can still be chosen afterwards, if it loads."""
    binary, scripts = file.binary, file.package.scripts
    if binary.linkage.role != "module" or module_name(binary.path) not in scripts.imported:
        return False
    may_choose = checks_cpu or scripts.choose or binary.linkage.checks_cpu
    return bool(binary.on_loading) or not may_choose


def _doubt_about_choice(file: Installed, checks_cpu: bool) -> Doubt | None:
    """Merely loading some builds is fatal, so something must be seen to choose before that.

    Native code that checks the CPU is taken to open the right library, but not to import the
    right module: Cython imports at its start whatever it may call later.
    """
    binary, role = file.binary, file.binary.linkage.role
    is_seen = file.package.scripts.choose or (role == "library" and checks_cpu)
    if is_seen or role == "executable" or "glibc-hwcaps/" in binary.path:
        return None
    reason = f"loading {binary.path} would crash, and what chooses among its builds cannot be read"
    return Doubt(reason, fatal, on_loading=True) if (fatal := binary.on_loading) else None


def _is_linked_harmlessly(build: Installed, links: Links) -> bool:
    """Whether loading it runs nothing new, and what links it can check the CPU before a call."""
    can_check = any(each.binary.linkage.checks_cpu for each in links.users(build))
    return can_check and not build.binary.on_loading


def _side_modules(files: Sequence[Installed], links: Links) -> dict[Installed, Aside]:
    """The few modules of a large package that use more of v2 than the rest, and not on import.

    Vendored code often turns SSE4 on for itself. AVX is never let off like this, nor is a library.
    """
    modules = [each for each in files if each.binary.linkage.role == "module"]
    needy = [each for each in files if _used_within(each.binary) - CONDA_FLOOR]
    if _MODULES_TO_A_SIDE_MODULE * len(needy) <= len(modules) and all(
        each.binary.linkage.role == "module"
        and each.binary.requires <= level_features(2)
        and not links.users(each)
        and each.binary.on_loading <= CONDA_FLOOR
        for each in needy
    ):
        return dict.fromkeys(needy, Aside(f"it is one of {len(modules)} modules", side=True))
    return {}


def _used_within(binary: BinaryAudit) -> frozenset[str]:
    """What only certain exports need is left to be judged by their callers."""
    return binary.requires - {each.feature for each in binary.evidence if each.scope == "exports"}
