"""What a project's `[tool.cibuildwheel]` says of building and testing it on Linux."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from isaforge.spec.detect.project import table, text_of
from isaforge.spec.markers import name_of

_PLACE = re.compile(r"\{(?:project|package)\}(?:/([\w./+-]*))?")
_TEST_FOLDER = re.compile(r"tests?|testing")
# These describe cibuildwheel's container, or where its pip looks.
_CONTAINER_VARIABLE = re.compile(r"(PIP|UV|CIBW|AUDITWHEEL|MACOSX|S?CCACHE)_.*|CC|CXX|FC|.*PATH")
_CONTAINER_VALUE = re.compile(r"[$`]|(^|[\s=:,]|-[IL])/|\{(project|package)\}")
# A conda build links to conda's libraries, and its newer compiler has more warnings.
_WHEEL_POLICY = re.compile(r".*(STATIC|BUNDLE|VENDOR|WERROR|WARNINGS_AS_ERRORS).*|.*_VERSION")
_INSTALLS = re.compile(r"\b(install|add|bash|sh|make|python3?)\b")
# A `dev` group holds these beside what the tests need.
_DEVELOPER_TOOL = re.compile(
    r"black|build|check-manifest|codecov|cogapp|coveralls|flake8.*|ipython|isort|mkdocs.*|mypy|nox"
    r"|pre-commit|pylint|pyright|ruff|sphinx.*|tox.*|twine|types-.*"
)


@dataclass
class Settings:
    environment: dict[str, str] = field(default_factory=dict)
    args: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def leave(self, what: str, why: str) -> None:
        self.warnings.append(f"[tool.cibuildwheel]: {what} is not in the spec: {why}")


def cibuildwheel_settings(tree: Path, pyproject: dict[str, Any]) -> Settings:
    options = table(pyproject, "tool.cibuildwheel") | table(pyproject, "tool.cibuildwheel.linux")
    settings = Settings()
    for name, value in _pairs(options.get("environment", {})):
        own = re.sub(rf"\$\{{?{re.escape(name)}\b\}}?|-Werror(?!\S)", "", value).strip()
        if _CONTAINER_VARIABLE.fullmatch(name):
            continue
        if _WHEEL_POLICY.fullmatch(name):
            settings.leave(f"the variable {name}", "it seems to be meant for PyPI's wheels alone")
        elif _CONTAINER_VALUE.search(own):
            settings.leave(f"the variable {name}", "its value depends on cibuildwheel's container")
        elif own:
            settings.environment[name] = own
    for name, value in _pairs(options.get("config-settings", {})):
        if _CONTAINER_VALUE.search(value):
            settings.leave(f"the setting {name}", "its value depends on cibuildwheel's container")
        else:
            settings.args.append(f"-C{name}={value}")
    for key in filter(options.get, ("before-all", "before-build")):
        if _INSTALLS.search(str(options[key])):
            settings.leave(key, "if it installs something, add that to the requirements")
    _take_tests(settings, tree, options)
    if settings.commands:
        wanted, said = _test_requirements(tree, options, pyproject), " ".join(settings.commands)
        settings.requires = [
            each
            for each in dict.fromkeys(wanted)
            if name_of(each) in said or not _DEVELOPER_TOOL.fullmatch(name_of(each))
        ]
    return settings


def _pairs(option: str | dict[str, Any]) -> Iterator[tuple[str, str]]:
    if isinstance(option, str):
        yield from (word.partition("=")[::2] for word in _words(option))
        return
    for name, value in option.items():
        for each in value if isinstance(value, list) else [value]:
            yield name, str(each).lower() if isinstance(each, bool) else str(each)


def _words(option: str | list[str]) -> list[str]:
    try:
        return shlex.split(option) if isinstance(option, str) else option
    except ValueError:
        return []


def _take_tests(settings: Settings, tree: Path, options: dict[str, Any]) -> None:
    """cibuildwheel names files by `{project}`. A spec's tests have copies in their own folder."""
    command = options.get("test-command", [])
    commands = [each.strip() for each in ([command] if isinstance(command, str) else command)]
    places = [match[1] or "" for each in commands for match in _PLACE.finditer(each)]
    files = [*_words(options.get("test-sources", [])), *(_holder(tree, each) for each in places)]
    if not commands:
        return
    if obstacle := _obstacle(tree, options, " ".join(commands), [*places, *files]):
        settings.leave("test-command", obstacle)
    else:
        files += ["conftest.py"] * (bool(places) and (tree / "conftest.py").is_file())
        settings.files = list(dict.fromkeys(files))
        settings.commands = [_PLACE.sub(lambda m: m[1] or ".", each) for each in commands if each]


def _obstacle(tree: Path, options: dict[str, Any], command: str, paths: list[str]) -> str | None:
    """Why the tests might fail for a good build, which would then not be published."""
    if missing := [each for each in paths if ".." in each or not (tree / each).exists()]:
        return f"the source has no {missing[0]}"
    if "wheel" in command:
        return "it is about wheels, and a spec's tests run on conda packages too"
    if "" in paths and not re.search("pytest|unittest", command):
        return "it needs the whole source tree"
    if _INSTALLS.search(str(options.get("before-test", ""))):
        return "it needs what before-test installs"
    return None


def _holder(tree: Path, place: str) -> str:
    """The folder of tests that a path lies in, since a test needs its neighbours."""
    path = PurePosixPath(place)
    if not path.parts:
        return "test" if (tree / "test").is_dir() else "tests"
    folders = (
        each for each in [*reversed(path.parents), path] if _TEST_FOLDER.fullmatch(each.name)
    )
    return str(next(folders, path))


def _test_requirements(
    tree: Path, options: dict[str, Any], pyproject: dict[str, Any]
) -> Iterator[str]:
    own = canonicalize_name(table(pyproject, "project").get("name", ""))
    extras = _by_name(table(pyproject, "project.optional-dependencies"))
    groups = _by_name(table(pyproject, "dependency-groups"))

    def expanded(entries: Iterable[str | dict[str, str]]) -> Iterator[str]:
        # Each list is taken out as it is used, so that one which includes itself ends.
        for entry in entries:
            if isinstance(entry, dict):
                yield from expanded(groups.pop(canonicalize_name(entry["include-group"]), ()))
            elif entry.endswith(".txt"):
                file = _PLACE.sub(lambda place: place[1] or "", entry.removeprefix("-r").strip())
                lines = re.sub(r"(?m)\s*#.*|.*\.txt$", "", text_of(tree, file)).splitlines()
                yield from expanded(lines)
            elif (requirement := _parsed(entry)) and canonicalize_name(requirement.name) == own:
                for extra in sorted(requirement.extras):
                    yield from expanded(extras.pop(canonicalize_name(extra), ()))
            elif requirement:
                yield entry

    yield from expanded(_words(options.get("test-requires", [])))
    for key, lists in (("test-extras", extras), ("test-groups", groups)):
        for name in re.findall(r"[\w.-]+", " ".join(_words(options.get(key, [])))):
            yield from expanded(lists.pop(canonicalize_name(name), ()))


def _by_name(lists: dict[str, Any]) -> dict[str, Any]:
    return {canonicalize_name(name): entries for name, entries in lists.items()}


def _parsed(text: str) -> Requirement | None:
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None
