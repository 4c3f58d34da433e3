"""A wheel in conda's terms: its platform, its Pythons, its commands, and where its files go."""

from __future__ import annotations

import configparser
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from isaforge.artifacts.archive import zip_chunks
from isaforge.artifacts.platform_tags import glibc_of
from isaforge.artifacts.wheel import open_wheel
from isaforge.artifacts.wheel_name import WheelName
from isaforge.base.errors import IsaforgeError
from isaforge.conda.package import PREFIX_PLACEHOLDER, Content

_LAST_MINOR = 30
"""Far enough ahead that no marker names a later Python."""
_FIRST_FREE_THREADED = 13
_DATA_FOLDERS = {
    "purelib": "site-packages/",
    "platlib": "site-packages/",
    "scripts": "python-scripts/",
    "headers": "include/{name}/",
    "data": "",
}


@dataclass(frozen=True)
class WheelInConda:
    path: Path
    name: WheelName
    subdir: str | None
    """None for a wheel that suits any platform."""
    system: tuple[str, ...]
    """The specs on virtual packages that its platform tag stands for."""
    pythons: tuple[str, ...]
    abi: str | None
    """As `cp311`, for a wheel that is bound to one Python."""
    requirements: tuple[str, ...]
    entry_points: tuple[str, ...]
    summary: str
    license: str | None

    @property
    def open_ended(self) -> bool:
        return self.pythons[-1] == f"3.{_LAST_MINOR}"

    @property
    def needs_gil(self) -> bool:
        """It is for the stable ABI of Pythons with a GIL alone, and crashes in the others."""
        return _stable_abis(self.name) == {"abi3"}

    @property
    def needs_free_threading(self) -> bool:
        return _stable_abis(self.name) == {"abi3t"}


def read_wheel(path: Path) -> WheelInConda:
    if path.is_dir():
        raise IsaforgeError(f"{path} is a folder", f"name the wheels in it: {path / '*.whl'}")
    with open_wheel(path) as wheel:
        name, metadata = wheel.name, wheel.metadata
        entry_points = wheel.dist_info.read("entry_points.txt")
    subdir, system = _platform(name, path)
    licence = metadata.get("License") or ""
    return WheelInConda(
        path,
        name,
        subdir,
        system,
        _pythons(name, metadata.get("Requires-Python") or "", path),
        abi=name.abi if name.abi.startswith("cp") else None,
        requirements=tuple(metadata.get_all("Requires-Dist")),
        entry_points=_entry_points(entry_points or b"", path),
        summary=metadata.get("Summary") or "",
        license=metadata.get("License-Expression")
        or (licence if licence and "\n" not in licence else None),
    )


def unpack(wheel: WheelInConda, scratch: Path) -> dict[str, Content]:
    """The wheel's files, by their paths in a conda package. Large ones stay in `scratch`."""
    files: dict[str, Content] = {}
    with open_wheel(wheel.path) as opened:
        for number, member in enumerate(opened.archive.infolist()):
            if not member.is_dir():
                target = _destination(member.filename, wheel)
                file = _extract(opened.archive, member, scratch / str(number))
                is_script = target.startswith("python-scripts/")
                files[target] = _script(file, wheel) if is_script else file
        files[f"site-packages/{opened.dist_info.name}/INSTALLER"] = b"conda\n"
    return files


def _extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo, file: Path) -> Path:
    with file.open("wb") as stream:
        stream.writelines(zip_chunks(archive, member))
    file.chmod(0o755 if member.external_attr >> 16 & 0o111 else 0o644)
    return file


def _destination(member: str, wheel: WheelInConda) -> str:
    match = re.fullmatch(r"[^/]+\.data/([^/]+)/(.+)", member)
    if not match:
        return f"site-packages/{member}"
    folder = _DATA_FOLDERS.get(match[1])
    # In a conda package, info/ is the package's own metadata.
    if folder is None or f"{folder}{match[2]}".startswith("info/"):
        raise IsaforgeError(f"{wheel.path}: a conda package has no place for {member}")
    return folder.format(name=wheel.name.name) + match[2]


def _script(file: Path, wheel: WheelInConda) -> Content:
    file.chmod(0o755)
    content = file.read_bytes()
    if wheel.subdir == "win-64" or not content.startswith(b"#!python"):
        return file
    return re.sub(rb"^#!pythonw?", f"#!{PREFIX_PLACEHOLDER}/bin/python".encode(), content)


def _platform(name: WheelName, path: Path) -> tuple[str | None, tuple[str, ...]]:
    tags = name.platform.split(".")
    if "any" in tags:
        return None, ()
    if "win_amd64" in tags:
        return "win-64", ()
    if glibc := glibc_of(name.platform):
        return "linux-64", (f"__glibc >={glibc[0]}.{glibc[1]}",)
    if "linux_x86_64" in tags:
        return "linux-64", ()
    macos = (re.fullmatch(r"macosx_(\d+)_(\d+)_(x86_64|intel|universal2?)", tag) for tag in tags)
    if release := min(((int(each[1]), int(each[2])) for each in macos if each), default=None):
        return "osx-64", (f"__osx >={release[0]}.{release[1]}",)
    raise IsaforgeError(
        f"{path} is for {name.platform}, which is none of conda's x86-64 platforms",
        "use the manylinux, macOS or Windows wheel for x86-64",
    )


def _stable_abis(name: WheelName) -> set[str]:
    return {"abi3", "abi3t"}.intersection(name.abi.split("."))


def _pythons(name: WheelName, requires_python: str, path: Path) -> tuple[str, ...]:
    try:
        allowed = SpecifierSet(requires_python)
    except InvalidSpecifier:
        allowed = SpecifierSet()
    minors: set[int] = set()
    for match in filter(
        None, (re.fullmatch(r"(py|cp)3(\d*)", each) for each in name.python.split("."))
    ):
        first, alone = int(match[2] or 0), match[1] == "cp" and not _stable_abis(name)
        minors.update([first] if alone else range(first, _LAST_MINOR + 1))
    if _stable_abis(name) == {"abi3t"}:
        minors -= set(range(_FIRST_FREE_THREADED))
    fitting = [n for n in sorted(minors) if f"3.{n}.0" in allowed or f"3.{n}.99" in allowed]
    if not fitting:
        raise IsaforgeError(f"{path} is not for CPython 3", "use a wheel that is")
    return tuple(f"3.{minor}" for minor in fitting)


def _entry_points(text: bytes, path: Path) -> tuple[str, ...]:
    parser = configparser.ConfigParser(delimiters="=", interpolation=None, strict=False)
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    try:
        parser.read_string(text.decode())
    except (configparser.Error, UnicodeDecodeError):
        raise IsaforgeError(f"{path}: its entry_points.txt is damaged", "get it again") from None
    commands = []
    for section in filter(parser.has_section, ("console_scripts", "gui_scripts")):
        for command, target in parser.items(section):
            match = re.fullmatch(r"([\w.]+)\s*:\s*([\w.]+)\s*(\[.*\])?", target)
            if not match or not re.fullmatch(r"\w[\w.+-]*", command):
                raise IsaforgeError(f"{path}: the command `{command} = {target}` is not valid")
            commands.append(f"{command} = {match[1]}:{match[2]}")
    return tuple(commands)
