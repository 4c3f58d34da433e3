"""Building one wheel: compiled at its level, repaired by auditwheel, then labelled."""

from __future__ import annotations

import shlex
import shutil
import sys
import sysconfig
import zipfile
from collections.abc import Iterator
from pathlib import Path

from isaforge.artifacts.platform_tags import manylinux_tag
from isaforge.artifacts.wheel import open_wheel
from isaforge.artifacts.wheel_files import ZipEntry, write_wheel
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import cache_dir
from isaforge.base.process import run
from isaforge.base.programs import find_program, require_program
from isaforge.builder.checks import lost_code
from isaforge.builder.context import ACTIVATE, BuildContext
from isaforge.recipes.conda import CONDA_GLIBC
from isaforge.recipes.requirements import compilers
from isaforge.recipes.scripts import level_script
from isaforge.spec.detect.python.project import backend_packages
from isaforge.spec.markers import name_of
from isaforge.spec.matrix import Job, narrowed
from isaforge.spec.model import RUNNING_PYTHON, Spec
from isaforge.spec.pythons import conda_python
from isaforge.wheels.labels import label_wheel

_ELF = b"\x7fELF"
_OLDEST_GLIBC = "2.5"
_HOST_COMPILERS = {"c": "cc", "cxx": "c++", "fortran": "gfortran", "rust": "cargo", "go": "go"}
_CONDA_COMPILERS = {"c": "gcc", "cxx": "gxx", "fortran": "gfortran", "cuda": "cuda-nvcc"}
# conda-forge's C++ library is newer than any that a manylinux wheel may count on.
_STATIC_RUNTIME = "-static-libstdc++ -static-libgcc -Wl,--exclude-libs,libstdc++.a"


def build_wheel(context: BuildContext, job: Job, work: Path) -> Path:
    spec = narrowed(context.spec, job)
    log = context.log(job, "build", "mend the cause and run the command again")
    tree = shutil.copytree(context.source, work / "source", symlinks=True)
    raw, repaired = work / "raw", work / "repaired"
    script, python = level_script(context.spec), Path(sys.executable)
    # What pip compiles for the build gets the level too, so it must stay out of the user's cache.
    env = {"microarch_level": str(job.level), "PIP_CACHE_DIR": str(cache_dir(f"pip-v{job.level}"))}
    project = tree / (spec.build.directory or "")
    if not _host_can_build(spec, job, project):
        prefix = context.tools(_toolchain(spec, job))
        script = f'{ACTIVATE}{script}export LDFLAGS="${{LDFLAGS}} {_STATIC_RUNTIME}"\n'
        python = prefix / "bin" / "python"
        env["CONDA_PREFIX"] = str(prefix)
    pip = [python, "-m", "pip", "wheel", "-v", "--no-deps", "-w", raw, *spec.build.args, "."]
    log.run(["bash", "-ec", f"{script}exec {shlex.join(map(str, pip))}"], project, env)

    (wheel,) = raw.glob("*.whl")
    if not any(_binaries_in(wheel)):
        raise lost_code(context, job, "holds no compiled code")
    # Our own audit follows, and unlike auditwheel's it knows the level.
    repair = [sys.executable, "-m", "auditwheel", "repair", "--disable-isa-ext-check"]
    # A small abi3 module may link to no C library, and auditwheel must then be told of one.
    needs_library = any(b".so." in binary for binary in _binaries_in(wheel))
    glibc = spec.glibc or (None if needs_library else _OLDEST_GLIBC)
    floor = ["--plat", manylinux_tag(glibc)] if glibc else []
    log.run([*repair, *floor, "-w", repaired, wheel], work)
    (wheel,) = repaired.glob("*.whl")
    return label_wheel(_without_local_paths(wheel, work / "clean"), job.level, work / "labelled")


def _binaries_in(wheel: Path) -> Iterator[bytes]:
    with zipfile.ZipFile(wheel) as archive:
        names = (name for name in archive.namelist() if archive.open(name).read(4) == _ELF)
        yield from map(archive.read, names)


def _host_can_build(spec: Spec, job: Job, project: Path) -> bool:
    # pip fetches the build backend itself, but libraries must come from conda.
    libraries = set(map(name_of, spec.requirements.host)) - backend_packages(project)
    return (
        not libraries
        and not spec.glibc
        and not spec.cuda
        and job.python == RUNNING_PYTHON
        and Path(sysconfig.get_path("include"), "Python.h").exists()
        and all(find_program(_HOST_COMPILERS[language]) for language in spec.build.languages)
    )


def _toolchain(spec: Spec, job: Job) -> list[str]:
    return [
        *(f"{_CONDA_COMPILERS.get(name, name)}_linux-64" for name in compilers(spec)),
        f"sysroot_linux-64 {spec.glibc or CONDA_GLIBC}.*",
        *conda_python(job.python or RUNNING_PYTHON),
        *([f"cuda-version {spec.cuda.version}.*"] if spec.cuda else []),
        *spec.requirements.build,
        *spec.requirements.host,
    ]


def _without_local_paths(wheel: Path, folder: Path) -> Path:
    """Drop the library paths of this machine, which compilers and Python's own flags add."""
    folder.mkdir()
    with open_wheel(wheel, verify=True) as source:
        members = dict(source.members)
        for number, (name, member) in enumerate(source.members.items()):
            member.extract(file := folder / str(number))
            if _dropped_local_paths(file):
                members[name] = ZipEntry.of(file, executable=member.executable)
        write_wheel(folder / wheel.name, source.dist_info.name, members)
    return folder / wheel.name


def _dropped_local_paths(binary: Path) -> bool:
    with binary.open("rb") as stream:
        if stream.read(4) != _ELF:
            return False
    patchelf = require_program("patchelf", "pip install patchelf")
    paths = run([patchelf, "--print-rpath", binary]).output.strip().split(":")
    kept = [path for path in paths if not path.startswith("/")]
    if kept != paths:
        change = ["--force-rpath", "--set-rpath", ":".join(kept)] if kept else ["--remove-rpath"]
        if (edit := run([patchelf, *change, binary])).status:
            raise IsaforgeError(f"patchelf cannot edit a library of the wheel: {edit.last_words}")
    return kept != paths
