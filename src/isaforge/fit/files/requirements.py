"""pip's requirements files, with the files that they include."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urljoin

from packaging.requirements import InvalidRequirement
from packaging.utils import canonicalize_name

from isaforge.base.errors import InvalidInputError, IsaforgeError, Problem, did_you_mean
from isaforge.base.text import redact
from isaforge.fit.entry import Entry
from isaforge.fit.files.model import Amendments, PypiList, UserFile, with_marker
from isaforge.fit.files.text import Splice, UserText, marked
from isaforge.fit.pypi.indexes import anchored
from isaforge.fit.pypi.inputs import IndexOptions, Requirements, entry_of, is_direct

_SHORT = {"-r": "--requirement", "-c": "--constraint", "-e": "--editable", "-i": "--index-url"}
_SHORT |= {"-f": "--find-links", "-C": "--config-settings", "--pypi-url": "--index-url"}
_SWITCHES = ("--no-index", "--pre", "--prefer-binary", "--require-hashes", "--no-deps")
_WITH_A_VALUE = (
    *_SHORT.values(),
    *("--extra-index-url", "--trusted-host", "--no-binary", "--only-binary", "--hash"),
    *("--use-feature", "--global-option", "--all-releases", "--only-final"),
)
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_LOCATION = re.compile(r"[^=<>!;@]*(?:[/\\]|\.(?:whl|zip|tar\.gz|tgz)$)|\.|[\w+]+:/")


def read_requirements(path: Path, source: UserText) -> UserFile:
    reader = RequirementsReader(source.name, path.parent)
    reader.read(source)
    main = PypiList(reader.finish())

    def splices(amendments: Amendments) -> Iterator[Splice]:
        for change in amendments[main]:
            if change.kind == "swap":
                yield from source.swapping(change, main.wanted.requested)
            else:
                line = marked(with_marker(change, main.wanted.requested), change)
                yield Splice(len(source.text), line)

    relative = tuple(reader.relative_paths(source))
    return UserFile(
        source, (main,), splices, lambda to: ["pip", "install", "-r", str(to)], relative
    )


def read_pip_options(words: Sequence[str]) -> Requirements:
    """Those options of `pip install` that say what is installed, and from where."""
    reader, remaining = RequirementsReader("", Path()), iter(words)
    for word in remaining:
        name = word.partition("=")[0] if word.startswith("--") else word[:2]
        if _SHORT.get(name, name) in (*_WITH_A_VALUE, *_SWITCHES):
            value = word[len(name) :].removeprefix("=")
            if not value and name not in _SWITCHES:
                value = next(remaining, "")
            reader.option(_SHORT.get(name, name), Entry(value, None))
    return reader.finish()


@dataclass
class RequirementsReader:
    """Gathers the lines of a file, or of the `pip:` section of one, and all their faults."""

    top: str
    folder: Path
    requested: list[Entry] = field(default_factory=list)
    constraints: list[Entry] = field(default_factory=list)
    options: IndexOptions = field(default_factory=IndexOptions)
    _problems: list[Problem] = field(default_factory=list)
    _reading: list[str] = field(default_factory=list)
    _relative: list[Entry] = field(default_factory=list)

    def read(self, source: UserText, *, constraining: bool = False) -> None:
        """An included file is read whole, since its amendments are not ours to change."""
        self._reading.append(os.path.realpath(source.name))
        is_top = source.name == self.top
        text = source.text if is_top else source.whole
        for match in re.finditer(r"(?:(?![ \t]*#)[^\n]*\\\r?\n)*[^\n]*\n", text):
            number = text.count("\n", 0, match.start()) + 1
            at = Entry("", None, source.name, source.line(number) if is_top else number)
            self.take(re.sub(r"\\\r?\n", "", match[0]), at, constraining=constraining)
        self._reading.pop()

    def take(self, line: str, at: Entry, *, constraining: bool = False) -> None:
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        line = re.sub(r"\$\{([A-Z0-9_]+)\}", lambda name: os.environ.get(name[1], name[0]), line)
        requirement, *options = re.split(r"(?:^|\s)(?=-)", line, maxsplit=1)
        if re.match(r"(-e|--editable)[ =]", line):
            requirement, options = re.sub(r"^\S+?[ =]\s*", "", line).strip("\"'"), []
        try:
            if requirement:
                entry = self._entry(requirement.strip(), at)
                (self.constraints if constraining else self.requested).append(entry)
            for option, value in _options(options[0] if options else "", at):
                self.option(option, Entry(value, None, at.file, at.line))
        except InvalidInputError as error:
            self._problems += error.problems

    def option(self, option: str, given: Entry) -> None:
        options, value = self.options, given.text
        if option in ("--requirement", "--constraint"):
            self._include(given, constraining=option == "--constraint")
        elif option == "--index-url":
            options.index_url = self._place(given)
        elif option == "--extra-index-url":
            options.extra_index_urls.append(self._place(given))
        elif option == "--find-links":
            options.find_links.append(self._place(given))
        elif option == "--trusted-host":
            options.trusted_hosts.append(value)
        elif option in ("--no-binary", "--only-binary"):
            names = options.no_binary if option == "--no-binary" else options.only_binary
            names.update(map(canonicalize_name, value.split(",")))
        options.no_index |= option == "--no-index"
        options.pre |= option == "--pre"
        options.hashes |= option in ("--hash", "--require-hashes")

    def finish(self) -> Requirements:
        if self._problems:
            raise InvalidInputError(self._problems)
        elsewhere = {
            each.name for each in self.requested if each.file != self.top or is_direct(each)
        }
        own = frozenset(each.name for each in self.requested if each.name) - elsewhere
        return Requirements(
            tuple(self.requested), tuple(self.constraints), self.options, self.folder, own
        )

    def relative_paths(self, source: UserText) -> Iterator[tuple[int, str]]:
        for entry in self._relative:
            pattern = rf"""(?<=[-\s="'rcf]){re.escape(entry.text)}(?![^\s"',\]])"""
            for found in re.finditer(pattern, source.text):
                if source.line_at(found.start()) == entry.line:
                    yield found.start(), entry.text
                    break

    def _entry(self, text: str, at: Entry) -> Entry:
        try:
            if not _LOCATION.match(text):
                return entry_of(text, at.file, at.line)
        except InvalidRequirement as error:
            cause = str(error).partition("\n")[0]
            remedy = "write it as pip takes it, such as `numpy>=2`"
            raise at.error(f"{redact(text)!r} is not a requirement: {cause}", remedy) from None
        named = re.search(r"(?<=[#&]egg=)[\w.-]+|[\w.]+(?=-[^/\\]+\.whl)", text)
        at = replace(at, name=canonicalize_name(named[0]) if named else None)
        if "://" in text or text.startswith("file:"):
            return replace(at, text=text)
        path, rest = re.fullmatch(r"(.*?)(\[.*|\s*;.*|)", text).groups()  # type: ignore[union-attr]
        # pip starts from the working folder, and is most often run in the file's.
        found = next(
            (each / path for each in (Path(), self.folder) if (each / path).exists()), None
        )
        if not found:
            raise at.error(f"{path} does not exist", "check the path")
        return replace(at, text=found.resolve().as_uri() + rest.replace(";", " ;", 1))

    def _place(self, given: Entry) -> Entry:
        beside = anchored(given.text, Path(given.file).parent)
        if beside != given.text and Path(beside).exists():
            self._note_if_relative(given)
        elif beside != given.text:
            beside = anchored(given.text, Path())
        return Entry(beside, None, given.file, given.line)

    def _include(self, given: Entry, *, constraining: bool) -> None:
        if "://" in given.file + given.text:
            address = urljoin(given.file, given.text)
        else:
            address = os.path.normpath(Path(given.file).parent / given.text)
            self._note_if_relative(given)
        if os.path.realpath(address) in self._reading:
            raise given.error(f"{given.text} includes itself", "remove this line")
        try:
            source = _fetched(address) if "://" in address else UserText.read(Path(address))
        except IsaforgeError as error:
            raise given.error(error.message, error.remedy) from None
        self.read(source, constraining=constraining)

    def _note_if_relative(self, given: Entry) -> None:
        if given.file == self.top and not Path(given.text).is_absolute():
            self._relative.append(given)


def _fetched(url: str) -> UserText:
    from isaforge.base.download import fetch

    return UserText(url, fetch(url).content)


def _options(text: str, at: Entry) -> Iterator[tuple[str, str]]:
    """Each option by its long name, with its value."""
    words = (re.sub(r"""(["'])(.*?)\1""", r"\2", word) for word in _WORD.findall(text))
    for word in words:
        option, _, value = (
            word.partition("=") if word.startswith("--") else (word[:2], "", word[2:])
        )
        option = _SHORT.get(option, option)
        if option in _WITH_A_VALUE:
            if not (value := value or next(words, "")):
                raise at.error(f"{word} needs a value", "give one, or remove the line")
        elif option not in _SWITCHES:
            remedy = did_you_mean(option, [*_SWITCHES, *_WITH_A_VALUE]) or "remove it"
            raise at.error(f"{redact(word)} is not an option of a requirements file", remedy)
        yield option, value
