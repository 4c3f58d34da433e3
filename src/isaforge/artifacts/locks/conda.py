"""Explicit exports of conda environments, and the lock files of conda-lock and pixi.

An installer takes them as they are, whatever its CPU, which is how a v3 build reaches a v1 machine.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from isaforge.artifacts.locks.model import Lock
from isaforge.artifacts.sources import PACKAGE_SUFFIXES
from isaforge.artifacts.subdirs import X86_PLATFORMS, host_platform
from isaforge.base.download import RemoteFile, local_path
from isaforge.base.errors import InvalidInputError, IsaforgeError, Problem
from isaforge.base.text import redact
from isaforge.base.yaml import Fields, Items, Node, Scalar, parse_yaml

_NEWEST = {"conda-lock": 1, "pixi": 7}
_EXPLICIT = re.compile(r"^\s*@EXPLICIT\s*$", re.MULTILINE)
_UNFIXED_EXPORT = "# This file may be used to create an environment"
_YAML_LOCK = re.compile(r"^(environments|package|metadata|platforms):", re.MULTILINE)
_AGAIN = "make the file again with the tool that wrote it"


def is_conda_lock(head: str) -> bool:
    is_yaml_lock = re.search(r"^version: *\S", head, re.MULTILINE) and _YAML_LOCK.search(head)
    return bool(is_yaml_lock or _EXPLICIT.search(head) or _UNFIXED_EXPORT in head)


def read_conda_lock(path: Path, text: str) -> Lock:
    """The packages of this machine's platform, or where there are none, of those for x86-64."""
    skipped: list[str] = []
    folder = path.parent
    if _EXPLICIT.search(text):
        # CEP 23 starts relative paths from the working folder.
        files, folder = list(_explicit(text, path)), Path()
    elif _UNFIXED_EXPORT in text:
        remedy = "export it with `conda list --explicit --md5`"
        raise IsaforgeError(f"{path} names packages, but not their files", remedy)
    else:
        files, skipped = _for_this_machine(_by_platform(parse_yaml(text, str(path)), path), path)
    if not files:
        raise IsaforgeError(f"{path} lists no packages", _AGAIN)
    unique = dict.fromkeys(_anchored(file, folder) for file in files)
    built = [file for file in unique if file.name.endswith(PACKAGE_SUFFIXES)]
    unread = (f"{redact(file.url)} is built on installing" for file in unique if file not in built)
    return Lock(tuple(built), tuple(skipped), tuple(unread))


def _explicit(text: str, path: Path) -> Iterator[RemoteFile]:
    problems = []
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        # conda-lock puts an export's wheels in comments.
        wheel = re.fullmatch(r"# pip \S+ @ (\S+)", line)
        if not wheel and (not line or line.startswith(("#", "@"))):
            continue
        url, _, fragment = (wheel[1] if wheel else line).partition("#")
        checksum = re.fullmatch(
            r"(?:sha256[:=]|md5[:=])?([0-9a-fA-F]{64}|[0-9a-fA-F]{32})", fragment
        )
        if wheel or (url.endswith(PACKAGE_SUFFIXES) and (checksum or not fragment)):
            yield RemoteFile(url, checksum[1] if checksum else None)
        else:
            problems.append(
                Problem(str(path), number, "not a package's address and checksum", _AGAIN)
            )
    if problems:
        raise InvalidInputError(problems)


def _by_platform(document: Node, path: Path) -> dict[str, list[RemoteFile]]:
    top = _fields(document, path)
    tool = "pixi" if "environments" in top else "conda-lock"
    version = _text(top, "version", path)
    if not version.isdecimal() or int(version) > _NEWEST[tool]:
        raise IsaforgeError(
            f"{path} is in version {version} of {tool}'s format, which this isaforge cannot read",
            "upgrade isaforge, or audit an explicit export of the environment",
        )
    platforms: dict[str, list[RemoteFile]] = {}
    for platform, file in (_pixi if tool == "pixi" else _conda_lock)(top, path):
        platforms.setdefault(platform, []).append(file)
    return platforms


def _conda_lock(top: Fields, path: Path) -> Iterator[tuple[str, RemoteFile]]:
    for entry in _entries(top.get("package"), path):
        checksum = _checksum(_fields(entry.get("hash") or Fields(), path))
        yield _text(entry, "platform", path), RemoteFile(_text(entry, "url", path), checksum)


def _pixi(top: Fields, path: Path) -> Iterator[tuple[str, RemoteFile]]:
    checksums = {_address(each): _checksum(each) for each in _entries(top.get("packages"), path)}
    subdirs = {
        _text(each, "name", path): _text(each, "subdir", path)
        for each in _entries(top.get("platforms"), path)
        if "subdir" in each
    }
    for environment in _fields(top["environments"], path).values():
        listed = _fields(environment, path).get("packages") or Fields()
        for platform, entries in _fields(listed, path).items():
            for url in map(_address, _entries(entries, path)):
                yield subdirs.get(platform, platform), RemoteFile(url, checksums.get(url))


def _for_this_machine(
    platforms: dict[str, list[RemoteFile]], path: Path
) -> tuple[list[RemoteFile], list[str]]:
    host = host_platform()
    wanted = [host] if host in platforms else [each for each in X86_PLATFORMS if each in platforms]
    others = ", ".join(sorted(platforms.keys() - wanted))
    if others and not wanted:
        raise IsaforgeError(f"{path} is for {others}, and not for x86-64", "lock it for linux-64")
    files = [file for platform in wanted for file in platforms[platform]]
    return files, [f"its packages for {others} are for another platform"] if others else []


def _anchored(file: RemoteFile, folder: Path) -> RemoteFile:
    url = os.path.expandvars(file.url.removeprefix("direct+"))
    local = local_path(url)
    return RemoteFile(str(folder / local.expanduser()) if local else url, file.checksum)


def _address(entry: Fields) -> str:
    keys = ("conda", "pypi", "url", "path", "conda_source")
    return str(next((entry[key] for key in keys if key in entry), "a package with no address"))


def _checksum(entry: Fields) -> str | None:
    given = (entry.get("sha256"), entry.get("md5"))
    return next((str(each) for each in given if isinstance(each, Scalar) and len(each) >= 32), None)


def _entries(node: Node | None, path: Path) -> list[Fields]:
    if node and not isinstance(node, Items):
        raise _malformed(node, path, "a list is expected")
    return [_fields(each, path) for each in node] if isinstance(node, Items) else []


def _fields(node: Node, path: Path) -> Fields:
    if not isinstance(node, Fields):
        raise _malformed(node, path, "a mapping is expected")
    return node


def _text(fields: Fields, key: str, path: Path) -> str:
    value = fields.get(key)
    if not isinstance(value, Scalar) or not value:
        raise _malformed(fields, path, f"{key} is missing")
    return str(value)


def _malformed(node: Node, path: Path, message: str) -> InvalidInputError:
    return InvalidInputError([Problem(str(path), node.line, message, _AGAIN)])
