"""Fitting a file's conda packages, and what they provide to the wheels beside them."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import cast

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from isaforge.artifacts.conda import CondaPackage
from isaforge.base.errors import InvalidInputError, IsaforgeError
from isaforge.base.progress import SILENT, Progress
from isaforge.conda.channels.downloads import fetch_files
from isaforge.conda.channels.records import Record, name_in
from isaforge.conda.channels.settings import Priority
from isaforge.fit.conda.fitting import fit_specs
from isaforge.fit.entry import Entry, conflict_error
from isaforge.fit.files.model import CondaList
from isaforge.fit.pypi.inputs import Present
from isaforge.fit.results import Part
from isaforge.fit.search.backend import ConflictError
from isaforge.fit.search.results import Amendment, Candidate, Fitted
from isaforge.fit.target import Machines

_PYTHON_METADATA = re.compile(r"site-packages/([\w.]+)-([^-/]+?)(?:-py[\d.]+)?\.(?:dist|egg)-info")


def fit_conda_list(
    listed: CondaList,
    inherited: Sequence[Amendment],
    machines: Machines,
    allow: Collection[str],
    progress: Progress,
) -> Part[Record]:
    entries = (*listed.specs, *listed.constraints)
    swaps = {each.name: each.spec for each in inherited if each.kind == "swap"}
    specs = [
        each.text.replace(each.name, swaps[each.name], 1) if each.name in swaps else each.text
        for each in listed.specs
    ]
    specs += [each.spec for each in inherited if each.kind == "add"]
    bounds = [each.spec for each in inherited if each.kind == "bound"]
    try:
        fitted = fit_specs(
            specs,
            [each.text for each in listed.channels],
            replace(machines, glibc=machines.glibc or listed.glibc),
            constraints=[*(each.text for each in listed.constraints), *bounds],
            platform=listed.subdir,
            priority=cast("Priority | None", listed.priority),
            allow=allow,
            progress=progress,
        )
    except ConflictError as conflict:
        raise conflict_error(conflict, entries) from None
    except InvalidInputError:
        raise
    except IsaforgeError as error:
        missing = (each for each in listed.specs if f"no package {each.name} " in error.message)
        channels = (each for each in listed.channels if each.text.rstrip("/") in error.message)
        if entry := next(missing, None) or next(channels, None):
            raise entry.error(error.message, error.remedy) from None
        raise
    python = next((each.version for each in fitted.packages if each.name == "python"), "")
    minor = ".".join(python.split(".")[:2]) or None
    if machines.python and minor:
        _check_python(listed, machines.python, python, progress)
    return Part("conda", fitted, entries, minor, sources=sources_of(fitted))


def _check_python(listed: CondaList, given: str, solved: str, progress: Progress) -> None:
    """conda installs Python itself, so only the file can decide which."""
    entry = next((each for each in listed.specs if each.name == "python"), None)
    if entry and not f"{solved}.".startswith(f"{given}."):
        raise entry.error(
            f"this gives Python {solved}, not {given}", f"ask for python {given} here"
        )
    if not entry:
        progress.warn(f"add python {given} to the file, or an installer may choose another")


def sources_of(fitted: Fitted[Candidate]) -> dict[str, str]:
    """The source archive of each unfit package whose recipe names one."""
    failing = [each.cause.package for each in fitted.unfit]
    records = [each for each in failing if isinstance(each, Record)]
    paths = zip(records, fetch_files([each.file for each in records], SILENT), strict=True)
    return {each.name: url for each, path in paths if (url := CondaPackage(path).source_url())}


def python_in(records: Sequence[Record], needed_by: Entry) -> str:
    for record in records:
        if record.name == "python" and (version := re.match(r"\d+\.\d+(\.\d+)?", record.version)):
            return version[0]
    raise needed_by.error(
        "there is no Python to install this with", "add python to the dependencies"
    )


def python_packages(records: Sequence[Record], progress: Progress) -> dict[str, Present]:
    """What pip finds installed already, by the names that it knows them by."""
    for_python = [each for each in records if "python" in map(name_in, each.depends)]
    present = {}
    for path in fetch_files([each.file for each in for_python], progress):
        for file in CondaPackage(path).paths():
            if (found := _PYTHON_METADATA.search(file)) and file.count("-info") == 1:
                with suppress(InvalidVersion):
                    present[str(canonicalize_name(found[1]))] = Present(str(Version(found[2])))
    return present
