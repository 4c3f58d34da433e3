"""Asking uv what an installer would choose."""

from __future__ import annotations

import json
import re
import sys
import tomllib
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import Version
from uv import find_uv_bin

from isaforge.artifacts.wheel_name import WheelName
from isaforge.artifacts.wheel_platform import WheelPlatform
from isaforge.base.download import RemoteFile
from isaforge.base.errors import IsaforgeError
from isaforge.base.process import run
from isaforge.base.scratch import scratch_folder
from isaforge.base.text import redact
from isaforge.fit.pypi.distribution import Distribution
from isaforge.fit.pypi.indexes import Indexes
from isaforge.fit.pypi.inputs import Present, Requirements
from isaforge.fit.search.backend import ConflictError

_UV_GLIBC = (17, 28, *range(31, 41))
"""The minor versions of glibc that uv can resolve for."""
_UV_PLATFORMS = {"win-64": "x86_64-pc-windows-msvc", "osx-64": "x86_64-apple-darwin"}
_UNBUILT = re.compile(r"Failed to (?:download and )?build `([\w.-]+)==([^`]+)`")


class ResolverError(IsaforgeError):
    """uv could not do its work, as when an index is down. The message is uv's."""


def uv_command(*arguments: str | Path) -> list[str | Path]:
    return [find_uv_bin(), "--no-python-downloads", "--no-progress", "--color=never", *arguments]


class Resolver:
    def __init__(self, wanted: Requirements, platform: WheelPlatform, indexes: Indexes) -> None:
        self._wanted = wanted
        self._platform = platform
        self._indexes = indexes

    def resolve(
        self, requirements: Sequence[str], constraints: Sequence[str], options: Sequence[str] = ()
    ) -> list[Distribution]:
        """Raises `ConflictError` if there is no solution.

        A release whose sdist cannot be built stays in the result, for the search to avoid.
        """
        try:
            lock = self._compile(requirements, constraints, "pylock.toml", options)
        except ResolverError as error:
            if not (match := _UNBUILT.search(error.message)) or match[1] in options:
                raise
            name, fewer = canonicalize_name(match[1]), [*options, "--only-binary", match[1]]
            try:
                others = self.resolve(requirements, constraints, fewer)
            except ConflictError:
                raise ConflictError(error.message) from None
            unbuilt = Distribution(name, match[2], "sdist")
            return [unbuilt if each.name == name else each for each in others]
        return list(map(self._distribution, tomllib.loads(lock).get("packages", ())))

    def dependencies(
        self, requirements: Sequence[str], constraints: Sequence[str]
    ) -> dict[str, set[str]]:
        """By name, what each package of the solution brings. A lock file does not say that."""
        listing = self._compile(requirements, constraints, "out.txt", ["--annotation-style=line"])
        graph: dict[str, set[str]] = {}
        for name, parents in re.findall(r"^(\w[\w.-]*).*# via (.*)", listing, re.MULTILINE):
            for parent in parents.split(", "):
                graph.setdefault(parent.partition(" ")[0], set()).add(name)
        return graph

    def _compile(
        self,
        requirements: Sequence[str],
        constraints: Sequence[str],
        output: str,
        options: Sequence[str],
    ) -> str:
        with self._inputs(requirements, constraints, output) as (scratch, inputs):
            command = uv_command("pip", "compile", *inputs, "-o", scratch / output, "--no-header")
            command += [*_platform_options(self._platform), *self._options(), *options]
            result = run(command, cwd=self._wanted.folder, env=self._indexes.variables)
            if not result.status:
                return (scratch / output).read_text("utf-8")
        account = _account(result.errors)
        if "No solution found" in result.errors:
            raise ConflictError(
                account.removeprefix("No solution found when resolving dependencies: ")
            )
        raise ResolverError(account)

    @contextmanager
    def _inputs(
        self, requirements: Sequence[str], constraints: Sequence[str], output: str
    ) -> Iterator[tuple[Path, list[str | Path]]]:
        with scratch_folder() as scratch:
            files = {
                "requirements.in": "\n".join(requirements),
                "constraints.txt": "\n".join(constraints),
                # uv keeps the versions that it finds in its output file, where it can.
                output: self._preferences(output),
            }
            inputs: list[str | Path] = [
                scratch / "requirements.in",
                "-c",
                scratch / "constraints.txt",
            ]
            if self._indexes.index_of:
                files["pyproject.toml"] = self._pinned_to_indexes()
                inputs.append(scratch / "pyproject.toml")
            for name, text in files.items():
                if text or name != output:
                    (scratch / name).write_text(text, "utf-8")
            for name, present in self._wanted.present.items():
                _write_stand_in(scratch, name, present, self._platform.best_tag)
            yield scratch, inputs + (["--find-links", scratch] if self._wanted.present else [])

    def _options(self) -> Iterator[str]:
        options = self._wanted.options
        yield from ["--no-index"] * self._indexes.no_index
        yield from ["--prerelease=allow"] * options.pre
        yield from (f"--no-binary={name}" for name in sorted(options.no_binary))
        yield from (f"--only-binary={name}" for name in sorted(options.only_binary))
        if self._wanted.present:
            # The option that names the stand-ins would otherwise replace the variable.
            yield from (f"--find-links={place}" for place in self._indexes.find_links)

    def _preferences(self, output: str) -> str:
        versions = {name: each.version for name, each in self._wanted.present.items()}
        pins = (versions | dict(self._wanted.preferred)).items()
        if not pins or output != "pylock.toml":
            return "".join(f"{name}=={version}\n" for name, version in pins)
        tables = (
            f'[[packages]]\nname = "{name}"\nversion = "{version}"\n' for name, version in pins
        )
        return 'lock-version = "1.0"\ncreated-by = "isaforge"\n' + "".join(tables)

    def _pinned_to_indexes(self) -> str:
        """Only a project can tie a package to an index."""
        tied = self._indexes.index_of
        numbers = {url: number for number, url in enumerate(dict.fromkeys(tied.values()))}
        requested = [each.text for each in self._wanted.requested if each.name in tied]
        lines = ["[project]", 'name = "you"', 'version = "0"']
        lines += [f"dependencies = {json.dumps(requested)}", "[tool.uv.sources]"]
        lines += [f'"{name}" = {{index = "tied-{numbers[url]}"}}' for name, url in tied.items()]
        for url, number in numbers.items():
            lines += ["[[tool.uv.index]]", f'name = "tied-{number}"', "explicit = true"]
            lines.append(f"url = {json.dumps(url)}")
        return "\n".join(lines)

    def _distribution(self, package: dict[str, Any]) -> Distribution:
        name, version = package["name"], package.get("version", "")
        is_direct = package.keys() & {"archive", "directory", "vcs"}
        present = self._wanted.present.get(name)
        if present and not is_direct and Version(present.version) == Version(version):
            return Distribution(name, version, "present")
        files = [*package.get("wheels", ()), *filter(None, [package.get("archive")])]
        wheels = [self._located(name, version, file) for file in files]
        if self._wanted.options.no_binary & {name, ":all:"} and not is_direct:
            wheels = []
        if best := best_wheel(wheels, self._platform):
            return best
        source = package.get("sdist") or package.get("archive") or package.get("vcs") or {}
        found = self._located(name, version, source or package.get("directory") or {})
        return replace(found, kind="direct" if is_direct else "sdist", file_name="")

    def _located(self, name: str, version: str, file: dict[str, Any]) -> Distribution:
        url = self._indexes.with_login(file["url"]) if "url" in file else file.get("path", "")
        checksum = file.get("hashes", {}).get("sha256")
        file_name = RemoteFile(url).name if url else ""
        return Distribution(name, version, "wheel", file_name, url, checksum, file.get("size"))


def best_wheel(files: Collection[Distribution], platform: WheelPlatform) -> Distribution | None:
    """Of one release's files, the wheel that an installer takes: by tag, then by build number."""
    merits = {
        file: (-rank, _build_number(name))
        for file in files
        if (name := WheelName.of(file.file_name)) and (rank := platform.rank(name)) is not None
    }
    return max(merits, key=merits.__getitem__, default=None)


def _platform_options(target: WheelPlatform) -> Iterator[str]:
    yield from ("--python", str(target.interpreter or sys.executable))
    if not target.interpreter:
        yield from ("--python-version", target.full_version)
    if target.glibc:
        # A newer glibc admits more wheels, and `best_wheel` then refuses those that are too new.
        minor = int(target.glibc.partition(".")[2])
        known = next((each for each in _UV_GLIBC if each >= minor), _UV_GLIBC[-1])
        yield from ("--python-platform", f"x86_64-manylinux_2_{known}")
    elif target.subdir:
        yield from ("--python-platform", _UV_PLATFORMS[target.subdir])


def _build_number(wheel: WheelName) -> int:
    return int(re.sub(r"\D.*", "", wheel.build or "0"))


def _write_stand_in(folder: Path, name: str, present: Present, tag: str) -> None:
    """A wheel that is all metadata, so that uv knows of a package that may be on no index.

    Its tag and its build number put it before an index's wheel of the same version.
    """
    stem = f"{name.replace('-', '_')}-{Version(present.version)}"
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {present.version}"]
    fields += [f"Requires-Dist: {each}" for each in present.requires]
    fields += [f"Provides-Extra: {each}" for each in present.extras]
    with zipfile.ZipFile(folder / f"{stem}-99999-{tag}.whl", "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(fields) + "\n")
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")


def _account(errors: str) -> str:
    """uv's message as one paragraph, without the warnings before it."""
    message = errors[max(errors.find("error: "), 0) :].removeprefix("error: ")
    message = re.sub(r"\s*\n\s*(?:cause|Caused by): ", ": ", message)
    return redact(" ".join(message.split()))
