"""`uv.lock` and `pylock.toml`: the one wheel of each package that the target installs."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.version import Version

from isaforge.artifacts.locks.model import Lock
from isaforge.artifacts.pythons import python_for
from isaforge.artifacts.wheel_name import WheelName
from isaforge.artifacts.wheel_platform import WheelPlatform
from isaforge.base.download import RemoteFile, local_path
from isaforge.base.errors import IsaforgeError

Table = dict[str, Any]

_AGAIN = "make the file again with the tool that wrote it"


def read_python_lock(path: Path, text: str, python: str | None, glibc: str | None) -> Lock:
    """Every extra and every group counts, since any of them may be installed."""
    try:
        top = tomllib.loads(text)
        if (version := Version(str(top.get("lock-version") or top["version"]))).major != 1:
            message = f"{path} is in version {version} of its format, which is too new"
            raise IsaforgeError(message, "upgrade isaforge")
        chosen = python_for(path.parent, top.get("requires-python", ""), python)
        target = WheelPlatform.of(chosen, glibc)
        return _lock(top, path, target)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise IsaforgeError(
            f"{path} is not a lock file that can be read: {fault}", _AGAIN
        ) from None


def _lock(top: Table, path: Path, target: WheelPlatform) -> Lock:
    is_standard = "lock-version" in top
    listed = top.get("packages" if is_standard else "package", [])
    installed = list((_of_pylock if is_standard else _of_uv_lock)(top, listed, target))
    if not installed:
        raise IsaforgeError(f"{path} lists no packages for {target} on this system", _AGAIN)
    files, skipped, unread = [], [], []
    for package in installed:
        title = f"{package['name']} {package.get('version', '')}".strip()
        source = package.get("source", {})
        if wheel := _best_wheel(package, path.parent, target):
            files.append(wheel)
        elif "." in (source.get("editable"), package.get("directory", {}).get("path")):
            skipped.append(f"{title} is the project itself")
        elif package.get("wheels") or "sdist" in package:
            unread.append(f"{title} has no wheel for {target}")
        elif "virtual" not in source:
            unread.append(f"{title} is built on installing")
    if others := len(listed) - len(installed):
        skipped.append(f"{others} of its packages are for other systems than this with {target}")
    return Lock(tuple(files), tuple(skipped), tuple(unread))


def _of_pylock(top: Table, listed: list[Table], target: WheelPlatform) -> Iterator[Table]:
    groups = {*top.get("dependency-groups", ()), *top.get("default-groups", ())}
    asked = {"extras": frozenset(top.get("extras", ())), "dependency_groups": frozenset(groups)}
    markers: dict[str, Any] = {**target.markers(), **asked}
    for package in listed:
        if "marker" not in package or Marker(package["marker"]).evaluate(markers, "lock_file"):
            yield package


def _of_uv_lock(top: Table, listed: list[Table], target: WheelPlatform) -> Iterator[Table]:
    """uv puts its markers on the dependencies, so they are followed from the project."""
    members = top.get("manifest", {}).get("members")

    def is_root(package: Table) -> bool:
        return package["name"] in members if members else "." in package["source"].values()

    def applies(edge: Table) -> bool:
        # A marker on `extra` only tells conflicting extras apart, and each of those counts.
        marker = edge.get("marker")
        return not marker or "extra" in marker or Marker(marker).evaluate(target.markers())

    roots = [(each, each.get("optional-dependencies", {})) for each in listed if is_root(each)]
    waiting: list[tuple[Table, Any]] = roots or [(each, ()) for each in listed]
    found: dict[int, Table] = {}
    followed: set[int] = set()
    while waiting:
        package, extras = waiting.pop()
        found[id(package)] = package
        lists = [package.get("dependencies", []), *package.get("dev-dependencies", {}).values()]
        lists += [package.get("optional-dependencies", {}).get(extra, []) for extra in extras]
        for edge in (edge for each in lists for edge in each if id(edge) not in followed):
            followed.add(id(edge))
            keys = edge.keys() & {"name", "version", "source"}
            named = [each for each in listed if all(each.get(key) == edge[key] for key in keys)]
            if not named:
                raise KeyError(edge["name"])
            waiting += [(each, edge.get("extra", ())) for each in named if applies(edge)]
    return (each for each in listed if id(each) in found)


def _best_wheel(package: Table, folder: Path, target: WheelPlatform) -> RemoteFile | None:
    source = package.get("source", {})
    # The paths of a local index's wheels start from that index.
    base = folder / (local_path(source.get("registry", "")) or "")
    ranked = []
    for entry in [*package.get("wheels", ()), *filter(None, [package.get("archive")])]:
        address = entry.get("url") or str(base / (entry.get("path") or source["path"]))
        algorithm, _, digest = entry.get("hash", "").partition(":")
        checksum = ({algorithm: digest} | entry.get("hashes", {})).get("sha256")
        file = RemoteFile(address, checksum, entry.get("size"))
        if (name := WheelName.of(file.name)) and (rank := target.rank(name)) is not None:
            ranked.append((rank, file))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None
