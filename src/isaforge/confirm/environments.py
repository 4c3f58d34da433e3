"""Where audited artifacts can be run: their own environment, or one that is made for them."""

from __future__ import annotations

import shutil
import sys
import venv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from isaforge.artifacts.conda import CondaPackage
from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.artifact import ArtifactAudit
from isaforge.base.errors import IsaforgeError
from isaforge.base.process import run
from isaforge.base.progress import Progress
from isaforge.base.scratch import scratch_folder
from isaforge.isa.cpu import Cpu


def is_packed(audit: ArtifactAudit) -> bool:
    """Whether it is a package's archive, which must be installed before it can run."""
    is_package = audit.kind in ("wheel", "conda") and not audit.environment
    return is_package and Path(audit.path).is_file()


@contextmanager
def environment_for(
    audits: Sequence[ArtifactAudit], cpu: Cpu, progress: Progress
) -> Iterator[Path]:
    """The folder that holds `audits`, which belong together. Raises if it cannot be made."""
    if not is_packed(audits[0]):
        path = Path(audits[0].environment or audits[0].path)
        yield path.parent if audits[0].kind == "binary" or path.suffix == ".dist-info" else path
        return
    with scratch_folder() as scratch:
        prefix = scratch / "env"
        conda, wheels = ([a for a in audits if a.kind == kind] for kind in ("conda", "wheel"))
        if conda:
            _install_conda_packages(conda, prefix, cpu, progress)
        else:
            venv.create(prefix, symlinks=True)
        if wheels:
            with progress.task("Installing wheels"):
                _install_wheels([Path(each.path) for each in wheels], prefix, progress)
        yield prefix


def _install_wheels(wheels: Sequence[Path], prefix: Path, progress: Progress) -> None:
    """Dependencies come from pip's index. None is built, since that would run an sdist's code."""
    command: list[str | Path] = [sys.executable, "-m", "pip", "--python", prefix / "bin" / "python"]
    command += ["install", "--disable-pip-version-check", "--no-compile", "--only-binary", ":all:"]
    for wheel in wheels:
        name = WheelName.of(wheel)  # pip refuses a label in it
        plain = prefix.with_name(str(name.with_label(None)) if name else wheel.name)
        command.append(shutil.copyfile(wheel, plain))
    whole = run(command)
    if whole.status:
        alone = run([*command, "--no-deps"])
        if alone.status:
            raise IsaforgeError(f"pip cannot install it here: {alone.last_words}")
        progress.warn(f"trying it without its dependencies: {whole.last_words}")


def _install_conda_packages(
    audits: Sequence[ArtifactAudit], prefix: Path, cpu: Cpu, progress: Progress
) -> None:
    """What they depend on, and do not hold themselves, is solved for `cpu`."""
    from isaforge.conda.channels.opening import open_channels
    from isaforge.conda.channels.records import Record, name_in
    from isaforge.conda.solver import Solver, install

    paths = {each.name or "": Path(each.path).absolute() for each in audits}
    records = [Record(name, "", "", 0, "", p.name, p.as_uri(), "") for name, p in paths.items()]
    indexes = [CondaPackage(path).index() for path in paths.values()]
    depends = [spec for index in indexes for spec in index.get("depends") or ()]
    if wanted := [each for each in depends if name_in(each) not in paths and each[:2] != "__"]:
        solution = Solver(open_channels(["conda-forge"], progress=progress)).solve(wanted, cpu)
        records += [each for each in solution if each.name not in paths]
    install(records, prefix, progress)
