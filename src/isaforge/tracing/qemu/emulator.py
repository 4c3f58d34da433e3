"""A CPU as QEMU's user-mode emulator plays it."""

from __future__ import annotations

import functools
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.base.process import run
from isaforge.base.programs import find_program
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import feature_named
from isaforge.tracing.models import cpuinfo, model_of, playable

INSTALL_QEMU = (
    "install it with `apt install qemu-user` (Debian, Ubuntu), `dnf install qemu-user` (Fedora) "
    "or `pacman -S qemu-user` (Arch); emulating AVX takes version 7.2 or later"
)

# A feature that a CPU lacks, one that it has, and what QEMU 7.2 then lets pass in silence.
_BLIND_SPOTS = (
    ("sse3", None, "FISTTP's fault"),
    ("avx2", "avx", "the faults of VBROADCASTSS and VBROADCASTSD from a register"),
    ("bmi2", "bmi1", "the faults of BZHI, SARX, SHLX and SHRX"),
    ("lzcnt", None, "LZCNT, which never faults but gives wrong answers"),
)
_END_OF_OPTIONS = "--"


@dataclass(frozen=True)
class Emulator:
    """How to start a program on `cpu`."""

    qemu: Path
    cpu: Cpu
    model: str
    """The argument of QEMU's `-cpu`."""
    lacks: frozenset[str]
    """The features of `cpu` that this QEMU cannot run."""
    overlay: Path | None = None
    """A folder whose files hide the machine's own."""

    @property
    def blind_spots(self) -> tuple[str, ...]:
        """What would go wrong on the real CPU, and goes unnoticed here."""
        has = {*self.cpu.features, None}
        return tuple(what for lacked, had, what in _BLIND_SPOTS if lacked not in has and had in has)

    def command(self, program: str, name: str, variables: Sequence[str] = ()) -> list[str]:
        """The words that start `program` with `name` as its argv[0], and `variables` set for it."""
        words = [str(self.qemu), "-cpu", self.model, "-0", name]
        if self.overlay:
            words += ["-L", str(self.overlay)]
        for variable in variables:
            words += ["-E", variable]
        return [*words, _END_OF_OPTIONS, program]

    def guest_command(self, words: list[str]) -> list[str]:
        """A process's command line, without what `command` put before it."""
        if words[:1] == [str(self.qemu)] and _END_OF_OPTIONS in words:
            return words[words.index(_END_OF_OPTIONS) + 1 :]
        return words

    @contextmanager
    def with_cpuinfo(self) -> Iterator[Emulator]:
        """This emulator, with a /proc/cpuinfo that agrees with what CPUID tells its programs."""
        # Slow to import, and every run imports this module.
        from isaforge.base.scratch import scratch_folder

        with scratch_folder() as folder:
            (folder / "proc").mkdir()
            played = replace(self.cpu, features=self.cpu.features - self.lacks)
            (folder / "proc" / "cpuinfo").write_bytes(cpuinfo(played))
            yield replace(self, overlay=folder)


def find_qemu() -> Path | None:
    found = find_program("qemu-x86_64") or find_program("qemu-x86_64-static")
    return found.absolute() if found else None


def emulator_for(cpu: Cpu) -> Emulator:
    qemu = find_qemu()
    if not qemu:
        raise IsaforgeError("emulation needs qemu-x86_64, which is not installed", INSTALL_QEMU)
    switches = _switches(qemu)
    features = playable(cpu, frozenset(switches) - _refused(qemu))
    base = model_of(replace(cpu, features=features)).qemu_name
    settings = (f"{word}={'on' if name in features else 'off'}" for name, word in switches.items())
    model = ",".join([base, "check=off", "min-xlevel=0x80000008", *settings])
    return Emulator(qemu, cpu, model, cpu.features - features)


@functools.cache
def _switches(qemu: Path) -> dict[str, str]:
    """This QEMU's name for each feature that it has heard of."""
    words = _output(qemu, "-cpu", "help").partition("Recognized CPUID flags:")[2].split()
    if not words:
        raise IsaforgeError(f"{qemu} does not list the CPU features that it knows", INSTALL_QEMU)
    return {feature: word for word in words if (feature := feature_named(word))}


@functools.cache
def _refused(qemu: Path) -> frozenset[str]:
    """The features that this QEMU knows by name and cannot run, which it says when asked."""
    everything = ",".join(["qemu64", *(f"{word}=on" for word in _switches(qemu).values())])
    warnings = _output(qemu, "-cpu", everything, "/bin/sh", "-c", ":")
    words = re.findall(r"support requested feature: .*E[A-D]X\.(\S+)", warnings)
    return frozenset(filter(None, map(feature_named, words)))


def _output(qemu: Path, *arguments: str) -> str:
    return run([qemu, *arguments], stderr=subprocess.STDOUT).output
