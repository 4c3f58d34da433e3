"""Putting the plugin into a conda's own environment, and taking it out."""

from __future__ import annotations

import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from isaforge import __version__
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import write_files
from isaforge.base.process import own_module, run
from isaforge.base.programs import find_program
from isaforge.fit.conda.memory import Memory
from isaforge.fit.plugin.cpus import cpus_in_force
from isaforge.isa.cpu import Cpu

OLDEST_CONDA = (25, 7)
"""The oldest release that the tests hold the plugin against."""
_MODULE = "conda_isaforge"
_PACKAGE = "conda-isaforge"
_SITE_QUERY = "import sysconfig; print(sysconfig.get_path('purelib'))"


@dataclass(frozen=True)
class PluginStatus:
    conda: Path
    conda_version: str
    installed_by: Literal["isaforge", "conda"] | None
    """None where the plugin is not there."""
    turned_off_by: str | None
    problem: str | None
    """Why a plugin that is there will not work."""
    environment: Path | None
    cpus: tuple[Cpu, ...]
    cpu_origin: str
    pins: tuple[tuple[str, str], ...]
    """Each pin of ours in the environment, with its reason."""

    @property
    def in_force(self) -> bool:
        return bool(self.installed_by) and not (self.turned_off_by or self.problem)


class CondaInstallation:
    """One conda, known by its executable."""

    def __init__(self, program: Path | None = None) -> None:
        found = program or os.environ.get("CONDA_EXE") or find_program("conda")
        if not found:
            raise IsaforgeError("conda is not on PATH", "name its executable with --conda")
        self.program = Path(found)
        self._info = self._ask("info")
        python = self._info.get("sys.executable") or ""
        if not Path(python).name.startswith("python"):
            remedy = "name a conda with --conda; for mamba, micromamba or pixi, use `isaforge fit`"
            raise IsaforgeError(f"{self.program} is not a conda that takes plugins", remedy)
        self.version = str(self._info["conda_version"])
        self.site = Path(run([python, "-I", "-c", _SITE_QUERY]).output.strip())

    def enable(self) -> None:
        if tuple(map(int, re.findall(r"\d+", self.version)[:2])) < OLDEST_CONDA:
            oldest = ".".join(map(str, OLDEST_CONDA))
            message = f"the plugin needs conda {oldest}, and this is {self.version}"
            raise IsaforgeError(message, "conda update --name base conda")
        self.disable()
        write_plugin(self.site)

    def disable(self) -> None:
        if self._installed_by() == "conda":
            message = f"the plugin is installed as the conda package {_PACKAGE}"
            raise IsaforgeError(message, f"conda remove --name base {_PACKAGE}")
        # conda complains of an entry point whose module is gone, so the module goes last.
        for path in self.site.glob(f"{_MODULE}-*.dist-info/entry_points.txt"):
            path.unlink()
        for folder in [*self.site.glob(f"{_MODULE}-*.dist-info"), *self.site.glob(_MODULE)]:
            shutil.rmtree(folder)

    def status(self, environment: Path | None = None) -> PluginStatus:
        """What holds for `environment`, by default the active one."""
        active = environment or self._info.get("active_prefix")
        if environment and not (environment / "conda-meta").is_dir():
            raise IsaforgeError(f"{environment} is not a conda environment", "check the path")
        memory = Memory(Path(active)) if active else None
        installed_by = self._installed_by()
        settings = self._ask("config", "--show").get("plugins", {}) if installed_by else {}
        record, origin = cpus_in_force(
            memory.record if memory else None, settings.get("isaforge_cpu", "")
        )
        return PluginStatus(
            self.program,
            self.version,
            installed_by,
            _turned_off_by(settings),
            self._problem(settings) if installed_by else None,
            Path(active) if active else None,
            record.cpus,
            origin,
            tuple(memory.pins.items()) if memory else (),
        )

    def _installed_by(self) -> Literal["isaforge", "conda"] | None:
        if any(Path(self._info["conda_prefix"]).glob(f"conda-meta/{_PACKAGE}-[0-9]*.json")):
            return "conda"
        return "isaforge" if any(self.site.glob(f"{_MODULE}-*/entry_points.txt")) else None

    def _problem(self, settings: dict[str, Any]) -> str | None:
        if "isaforge_enabled" not in settings:
            return "conda does not load it"
        stored = self.site / _MODULE / "command.json"
        program = settings["isaforge_command"] or (
            json.loads(stored.read_bytes())[0] if stored.exists() else "isaforge"
        )
        return None if shutil.which(Path(program).expanduser()) else f"it cannot find {program}"

    def _ask(self, *arguments: str) -> dict[str, Any]:
        finished = run([self.program, *arguments, "--json"])
        try:
            document = dict(json.loads(finished.stdout))
        except (ValueError, TypeError):
            document = None
        if finished.status or document is None:
            said = (document or {}).get("message") or finished.last_words
            raise IsaforgeError(f"`{self.program} {arguments[0]}` failed: {said}", "check --conda")
        return document


def write_plugin(site: Path) -> None:
    """Install the plugin as a distribution that calls this very isaforge."""
    source, info = Path(__file__).with_name(_MODULE), f"{_MODULE}-{__version__}.dist-info"
    files: dict[str, str | bytes] = {
        f"{_MODULE}/{path.name}": path.read_bytes() for path in sorted(source.glob("*.py"))
    }
    files[f"{_MODULE}/command.json"] = json.dumps(own_module("isaforge"))
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {_PACKAGE}\nVersion: {__version__}\n"
    files[f"{info}/INSTALLER"] = "isaforge\n"
    entry_point = {f"{info}/entry_points.txt": f"[conda]\nisaforge = {_MODULE}\n"}
    names = [*files, *entry_point, f"{info}/RECORD"]
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in names)
    for group in (files, entry_point):
        write_files({site / name: content for name, content in group.items()})


def _turned_off_by(settings: dict[str, Any]) -> str | None:
    if os.environ.get("ISAFORGE_PLUGIN", "").lower() in ("0", "off", "false", "no"):
        return "ISAFORGE_PLUGIN"
    return None if settings.get("isaforge_enabled", True) else "plugins.isaforge_enabled"
