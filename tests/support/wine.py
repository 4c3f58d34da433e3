"""conda-forge's Python for Windows under Wine, with isaforge installed in it."""

import hashlib
import os
import shutil
import sys
from pathlib import Path

from support.compile import compile_c
from support.foreign import MINGW
from support.programs import DOWNLOADS, ROOT, need, run

# Programs written in Rust load this library of Windows 10, which Wine has only from 8.8.
_RANDOM_BYTES = """
#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL ProcessPrng(PBYTE to, SIZE_T size) { return RtlGenRandom(to, size); }
"""


class WindowsPython:
    """What is downloaded is kept for the next run. isaforge is copied in anew."""

    def __init__(self, scratch):
        self._loader = shutil.which("wine64", path="/usr/lib/wine") or need("wine64")
        need(MINGW)
        needs = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()[:12]
        self.prefix = DOWNLOADS / "windows-python"
        self.executable = self.prefix / "python.exe"
        self._wine = DOWNLOADS / "wine"
        self._scratch = scratch
        if not (self.prefix / needs).exists():
            self._create()
            (self.prefix / needs).touch()
        self._install_isaforge()

    def run(self, *arguments, model=None, env=None, **options):
        """Run Python, natively or on one of QEMU's CPU models. Wine wants pipes for its streams."""
        emulator = [need("qemu-x86_64"), "-cpu", model] if model else []
        variables = {
            "WINEPREFIX": self._wine,
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "ucrtbase=n,b;winedbg.exe=d;mscoree,mshtml=",
            # Otherwise the loader starts itself again, outside the emulator.
            "WINELOADERNOEXEC": "1" if model else "",
            "WIN_PD_OVERRIDE_LOCAL_APPDATA": windows_path(self._scratch),
            "PIP_CONFIG_FILE": "nul",
            "PYTHONDONTWRITEBYTECODE": "",
            **(env or {}),
        }
        words = [windows_path(word) if isinstance(word, Path) else word for word in arguments]
        command = [*emulator, self._loader, self.executable, *words]
        return run(*command, env=variables, **{"input": "", "timeout": 900, **options})

    def isaforge(self, *arguments, **options):
        result = self.run("-m", "isaforge", *arguments, **options)
        assert "this is a bug in isaforge" not in result.stderr, result.stderr
        return result

    def module(self, folder, source, *flags, name):
        """Compile an extension module for its stable ABI."""
        python = ["-DMS_WIN64", f"-I{self.prefix / 'include'}", self.prefix / "python3.dll"]
        return compile_c(folder, source, "-shared", *flags, *python, name=name, compiler=MINGW)

    def _create(self):
        shutil.rmtree(self.prefix, ignore_errors=True)
        create = [need("micromamba"), "create", "--yes", "--prefix", self.prefix]
        certificates = {"MAMBA_SSL_VERIFY": os.environ.get("SSL_CERT_FILE", "<system>")}
        run(*create, "--platform", "win-64", "-c", "conda-forge", "python=3.11", env=certificates)
        # Wine would take this for `Lib`.
        shutil.rmtree(self.prefix / "lib", ignore_errors=True)
        system = ["--python-platform", "windows", "--python-version", "3.11", "--link-mode=copy"]
        install = [sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable]
        run(*install, *system, "--target", self._site, "-r", ROOT / "pyproject.toml")
        shutil.copy(self._site / "bin" / "uv.exe", self.prefix / "Scripts")
        random = compile_c(self._scratch, _RANDOM_BYTES, "-shared", name="r.dll", compiler=MINGW)
        self.run("-c", "pass")
        system32 = self._wine / "drive_c" / "windows" / "system32"
        if not (system32 / "bcryptprimitives.dll").exists():
            shutil.copy(random, system32 / "bcryptprimitives.dll")

    def _install_isaforge(self):
        package = self._site / "isaforge"
        shutil.rmtree(package, ignore_errors=True)
        built_here = shutil.ignore_patterns("*.so", "__pycache__")
        shutil.copytree(ROOT / "src" / "isaforge", package, ignore=built_here)
        shutil.copytree(ROOT / "templates", package / "templates")
        sources = (package / "binary" / "csrc").glob("*.c")
        flags = ["-O2", "-DPy_LIMITED_API=0x030B0000", *sources]
        shutil.copy(self.module(self._scratch, "", *flags, name="_native.pyd"), package / "binary")

    @property
    def _site(self):
        return self.prefix / "Lib" / "site-packages"


def windows_path(path):
    """Wine shows the whole file system as the drive Z."""
    return "Z:" + str(path.absolute()).replace("/", "\\")
