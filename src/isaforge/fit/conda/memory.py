"""What a conda environment remembers in `conda-meta`: its CPUs, and the pins that keep to them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from isaforge.base.errors import IsaforgeError, refuse_newer
from isaforge.conda.channels.records import Record, name_in
from isaforge.fit.search.results import Amendment
from isaforge.isa.cpu import Cpu
from isaforge.isa.parse import common_cpu

RECORD_VERSION = 1
RECORD_FILE = "isaforge"
"""It has no suffix, since installers take every `.json` file there for a package."""
PINNED_FILE = "pinned"
_MARK = "# isaforge: "


@dataclass(frozen=True)
class CpuRecord:
    """It is also a report that `--cpu` reads."""

    cpus: tuple[Cpu, ...]
    named: bool
    """The user named the CPUs. Otherwise they are those of the machines that installed here."""
    allowed: tuple[str, ...] = ()
    """The builds that were installed though they do not run, as `NAME VERSION BUILD`."""
    schema: int = RECORD_VERSION


class Memory:
    def __init__(self, prefix: Path) -> None:
        self.folder = prefix / "conda-meta"
        self.record = _read_record(self.folder / RECORD_FILE)
        path = self.folder / PINNED_FILE
        text = path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""
        lines = text.splitlines(keepends=True)
        self._users_lines = [line for line in lines if _MARK not in line]
        self.pins = dict(_split(line) for line in lines if _MARK in line and _split(line)[0])
        """Each spec of ours, with its reason."""

    @property
    def users_pins(self) -> list[str]:
        specs = (line.partition("#")[0].strip("\ufeff \t\r\n") for line in self._users_lines)
        return list(filter(None, specs))

    def files(
        self, record: CpuRecord, environment: Sequence[Record], changes: Iterable[Amendment]
    ) -> dict[str, str]:
        """The texts of the two files, for an environment that these changes have fitted."""
        pins = {each.spec: each.reason for each in changes if each.kind == "bound"}
        renewed = set(map(name_in, pins))
        # A solve that left a package alone has not found again why it is held back.
        if not self._gains_features(record):
            pins |= {
                spec: reason
                for spec, reason in self.pins.items()
                if name_in(spec) not in renewed and any(each.matches(spec) for each in environment)
            }
        # Of two pins on one package conda heeds the last, which must be the user's.
        ours = [f"{spec}  {_MARK}{' '.join(pins[spec].split())}\n" for spec in sorted(pins)]
        document = msgspec.json.encode(record, order="deterministic")
        return {
            PINNED_FILE: "".join([*ours, *self._users_lines]),
            RECORD_FILE: f"{document.decode()}\n",
        }

    def _gains_features(self, record: CpuRecord) -> bool:
        before = self.record or record
        return bool(common_cpu(before.cpus).lacks(common_cpu(record.cpus).features))


def _split(line: str) -> tuple[str, str]:
    spec, _, reason = line.partition(_MARK)
    return spec.partition("#")[0].strip(), reason.strip()


def _read_record(path: Path) -> CpuRecord | None:
    if not path.exists():
        return None
    try:
        document = msgspec.json.decode(path.read_bytes(), type=dict)
        refuse_newer(path, document["schema"], RECORD_VERSION)
        record = msgspec.convert(document, CpuRecord)
    except (msgspec.DecodeError, LookupError, TypeError):
        record = None
    if not record or not record.cpus:
        raise IsaforgeError(f"{path} is damaged", "delete it, and name the CPU again")
    return record
