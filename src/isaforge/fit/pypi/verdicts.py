"""How each distribution will fare, with a download only of what was never audited."""

from __future__ import annotations

import functools
import re
import tarfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from isaforge.artifacts.metadata import Metadata
from isaforge.artifacts.wheel_platform import WheelPlatform
from isaforge.audit.verdicts import Package, is_known, judge
from isaforge.base.download import RemoteFile, download
from isaforge.base.pool import WorkerPool
from isaforge.base.progress import Progress
from isaforge.fit.pypi.catalogue import ProjectCatalogue
from isaforge.fit.pypi.distribution import Distribution
from isaforge.fit.pypi.inputs import Requirements
from isaforge.fit.pypi.own_builds import looks_up, stands_in_for
from isaforge.fit.search.outlooks import outlook_of
from isaforge.fit.search.results import Outlook
from isaforge.isa.cpu import Cpu

_DOWNLOADS_AT_ONCE = 4
_NATIVE = re.compile(
    r"\.(c|cc|cpp|cxx|cu|pyx|rs|go|zig|f|f77|f90|s|asm|so(\.\d+)*|dll|pyd|dylib|a|exe)$",
    re.IGNORECASE,
)
BUILT_ON_INSTALLING = Outlook("unaudited", doubt="it is built from source on installing")


class DistributionJudge:
    def __init__(
        self,
        wanted: Requirements,
        platform: WheelPlatform,
        catalogue: ProjectCatalogue,
        cpus: Sequence[Cpu],
        progress: Progress,
    ) -> None:
        self._wanted = wanted
        self._platform = platform
        self._catalogue = catalogue
        self._cpus = cpus
        self._progress = progress
        self.path = functools.cache(functools.partial(_download, progress=progress))

    def outlooks(self, environment: Sequence[Distribution]) -> dict[Distribution, Outlook]:
        wheels = [each for each in environment if each.kind == "wheel"]
        new = [each for each in wheels if not is_known(_sha256(each) or "", self._cpus)]
        paths = dict(zip(new, self.paths(new), strict=True))
        built = {each: Package(paths.get(each), _sha256(each)) for each in wheels}
        built |= {each: Package(path) for each in environment if (path := self._present_at(each))}
        verdicts = judge(list(built.values()), self._cpus, progress=self._progress)
        audited = dict(zip(built, map(outlook_of, verdicts), strict=True))
        names = {each.name for each in environment}
        for wheel in (each for each in wheels if audited[each].runs in ("yes", "unsure")):
            original = stands_in_for(wheel.name)
            if original and original not in names and looks_up(self.path(wheel), original):
                doubt = f"cannot be imported, since it asks for the version of {original}"
                audited[wheel] = Outlook("no", doubt=doubt)
        return {each: audited.get(each) or self._unbuilt(each) for each in environment}

    def paths(self, wheels: Sequence[Distribution]) -> list[Path]:
        with WorkerPool(_DOWNLOADS_AT_ONCE) as pool:
            return list(pool.map(self.path, wheels))

    def metadata(self, package: Distribution) -> Metadata | None:
        from isaforge.artifacts.wheel import open_wheel

        path = self.path(package) if package.kind == "wheel" else self._present_at(package)
        if not path:
            return None
        if path.is_dir():
            return Metadata.parse((path / "METADATA").read_bytes())
        with open_wheel(path) as wheel:
            return wheel.metadata

    def _present_at(self, package: Distribution) -> Path | None:
        return self._wanted.present[package.name].path if package.kind == "present" else None

    def _unbuilt(self, package: Distribution) -> Outlook:
        """An sdist counts as failing where a release with a wheel may be had instead."""
        if package.kind == "present":
            return Outlook()
        if package.kind == "direct" or self._wanted.options.no_binary & {package.name, ":all:"}:
            return BUILT_ON_INSTALLING
        if package.url and _is_pure(self.path(package)):
            return Outlook("unsure", doubt="it has no wheel, but its source holds no native code")
        if package.url and not self._catalogue.wheels(package):
            return BUILT_ON_INSTALLING
        return Outlook("no", doubt=f"has no wheel for {self._platform}")


def wheel_paths(wheels: Sequence[Distribution], progress: Progress) -> list[Path]:
    return [_download(each, progress) for each in wheels]


def _download(package: Distribution, progress: Progress) -> Path:
    return download(RemoteFile(package.url, package.checksum, package.size), progress=progress)


def _sha256(package: Distribution) -> str | None:
    return package.checksum if len(package.checksum or "") == 64 else None


def _is_pure(sdist: Path) -> bool:
    try:
        if zipfile.is_zipfile(sdist):
            with zipfile.ZipFile(sdist) as zipped:
                return not any(map(_NATIVE.search, zipped.namelist()))
        with tarfile.open(sdist) as archive:
            return not any(_NATIVE.search(member.name) for member in archive)
    except (tarfile.TarError, zipfile.BadZipFile, OSError, EOFError):
        return False
