"""Finding the known messages, and any CPU's flags, in a log."""

from __future__ import annotations

import functools
import itertools
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from isaforge.base.text import redact
from isaforge.diagnose.logs import Stretch
from isaforge.diagnose.signs import Sign, catalogue
from isaforge.isa.cpu import Cpu
from isaforge.isa.pasted.flag_lists import listed_cpus
from isaforge.isa.pasted.machine import Kind, marks_in, models_in
from isaforge.isa.pasted.summaries import summarised_cpus

# How many characters from its cue a message, its neighbours and its traceback may lie.
_MESSAGE, _BESIDE, _BEFORE, _AFTER = 500, 400, 600, 6000
_EXCERPT = 160
# A log can repeat itself for gigabytes, and memory and time must not follow it.
_MOST_OF_A_SIGN = 200
_MOST_FLAG_LISTS = 256
# Every x86-64 CPU lists it once, about a hundred characters into its flags.
_IN_EVERY_FLAG_LIST = re.compile("fxsr(?!_)")
_UNNAMED = "the CPU in the text"
_MOST_STRETCHES_DESCRIBED = 8
_CULPRITS = {"module", "project", "library", "wheel", "capability"}

Details = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class LogMatch:
    sign: Sign
    line: int
    excerpt: str
    details: Details
    """What the patterns' named groups caught."""

    @functools.cached_property
    def culprit(self) -> Details:
        """Those details by which one failure differs from another of its kind."""
        return tuple(detail for detail in self.details if detail[0] in _CULPRITS)


@dataclass
class LogSearch:
    """All that has been found in the stretches read so far."""

    matches: list[LogMatch] = field(default_factory=list)
    cpus: list[Cpu] = field(default_factory=list)
    """From whole lists of flags."""
    summarised: list[Cpu] = field(default_factory=list)
    model: str | None = None
    marks: set[Kind] = field(default_factory=set)
    lines: int = 0
    _counts: Counter[str] = field(default_factory=Counter)
    _flag_lists: int = 0
    _described: int = 0

    def read(self, stretch: Stretch) -> None:
        positions, earlier = _Positions(stretch), len(self.matches)
        for sign in catalogue().signs + catalogue().clues:
            room = _MOST_OF_A_SIGN - self._counts[sign.id]
            for match in itertools.islice(_matches(sign, stretch, positions), room):
                self.matches.append(_log_match(sign, match, stretch))
                self._counts[sign.id] += 1
        self._read_cpus(stretch)
        if not self.lines or len(self.matches) > earlier:
            self._read_machine(stretch.text)
        self.lines = stretch.line_at(len(stretch.text) - 1)

    def of(self, signs: Collection[Sign]) -> list[LogMatch]:
        """The matches of `signs`, in the order of the log."""
        return sorted((s for s in self.matches if s.sign in signs), key=lambda s: s.line)

    def _read_machine(self, text: str) -> None:
        """A report describes its machine at its start, or near the failure."""
        self._described += 1
        if self._described <= _MOST_STRETCHES_DESCRIBED:
            self.marks |= marks_in(text)
            self.summarised = self.summarised or summarised_cpus(text, _UNNAMED)
            self.model = self.model or next((model for _, model in models_in(text)), None)

    def _read_cpus(self, stretch: Stretch) -> None:
        """Each list is read apart from its neighbours: half a list would be an older CPU."""
        if "fxsr" not in stretch.lowered:
            return
        marks = [match.start() for match in _IN_EVERY_FLAG_LIST.finditer(stretch.lowered)]
        bounds = [-1, *marks, len(stretch.text)]
        for previous, mark, following in zip(bounds, marks, bounds[2:], strict=False):
            if stretch.start <= mark < stretch.end and self._flag_lists < _MOST_FLAG_LISTS:
                self._flag_lists += 1
                text = stretch.text[max(previous + 1, mark - 2000) : min(following, mark + _AFTER)]
                for cpu in listed_cpus(text, _UNNAMED):
                    if all(cpu.features != known.features for known in self.cpus):
                        self.cpus.append(cpu)


class _Positions(dict[str, list[int]]):
    """Where each cue stands in a stretch's own part, thinned out to one in a message's length."""

    def __init__(self, stretch: Stretch) -> None:
        self._stretch = stretch

    def __missing__(self, cue: str) -> list[int]:
        self[cue] = []
        position = self._stretch.start
        while (position := self._find(cue, position)) >= 0:
            self[cue].append(position)
            position += _MESSAGE
        return self[cue]

    def _find(self, cue: str, start: int) -> int:
        text, end = self._stretch.lowered, self._stretch.end + len(cue) - 1
        if cue.lstrip("-").isdigit():
            # As a whole word, or every timestamp and hash would be looked at closely.
            match = re.compile(rf"{cue}(?<![\w.]{cue})(?!\w)").search(text, start, end + 1)
            return match.start() if match else -1
        return text.find(cue, start, end) if cue.isascii() or not text.isascii() else -1


def _matches(sign: Sign, stretch: Stretch, positions: _Positions) -> Iterator[re.Match[str]]:
    """The sign's messages. Where two of its patterns overlap, the one listed first counts."""
    found: list[re.Match[str]] = []
    for position in sorted(each for cue in sign.cues for each in positions[cue]):
        for match in _around(sign, stretch, position):
            if all(match.end() <= other.start() or other.end() <= match.start() for other in found):
                found.append(match)
                yield match


def _around(sign: Sign, stretch: Stretch, cue: int) -> Iterator[re.Match[str]]:
    for pattern in sign.patterns:
        for match in pattern.finditer(stretch.text, max(cue - _MESSAGE, 0), cue + 2 * _MESSAGE):
            # Further off, a match may be cut short by the window; it has a cue of its own.
            if match.end() >= cue and match.start() < cue + _MESSAGE:
                yield match


def _log_match(sign: Sign, match: re.Match[str], stretch: Stretch) -> LogMatch:
    text, start, end = stretch.text, match.start(), match.end()
    found = LogMatch(sign, stretch.line_at(start), _excerpt(match), ())
    for finer in catalogue().signs:
        if sign.id in finer.refines:
            beside = _adjoining_lines(text, start, end)
            if nearby := _first(pattern.search(beside) for pattern in finer.patterns):
                return replace(found, sign=finer, details=_details([nearby]))
    before = text[max(start - _BEFORE, 0) : start]
    earlier = [last for pattern in sign.before for last in [*pattern.finditer(before)][-1:]]
    later = (pattern.match(text, end, end + _AFTER) for pattern in sign.after)
    return replace(found, details=_details([match, *earlier, *filter(None, later)]))


def _adjoining_lines(text: str, start: int, end: int) -> str:
    before = text[max(start - _BESIDE, 0) : start].split("\n")[-3:]
    return "\n".join(before) + "\n".join(text[start : end + _BESIDE].split("\n")[:3])


def _first(matches: Iterable[re.Match[str] | None]) -> re.Match[str] | None:
    return next(filter(None, matches), None)


def _details(matches: Iterable[re.Match[str]]) -> Details:
    groups = (item for match in matches for item in match.groupdict().items())
    details = {name: " ".join(value.split()) for name, value in groups if value}
    if details.get("module") in sys.stdlib_module_names:
        del details["module"]
    if path := details.pop("path", None):
        details |= _of_path(path)
    if capability := details.get("capability", "").replace(".", ""):
        # 86, as in sm_86, is 8.6.
        details["capability"] = f"{capability[:-1]}.{capability[-1]}"
    return tuple(details.items())


def _of_path(path: str) -> dict[str, str]:
    """A library's name, and the package in whose folder it lies."""
    folder = re.search(r"(?:site|dist)-packages[/\\]+(\w+)", path)
    return {"library": re.split(r"[/\\]", path)[-1], **({"project": folder[1]} if folder else {})}


def _excerpt(match: re.Match[str]) -> str:
    """The message with the rest of its lines, or as much of them as is worth reading."""
    text, start, end = match.string, match.start(), match.end()
    before = text[max(start - _AFTER, 0) : start].rpartition("\n")[2]
    after = text[end : end + _AFTER].partition("\n")[0]
    line = " ".join(redact(before + match[0] + after).split())
    message = " ".join(match[0].split())
    first = max(line.find(message) - _EXCERPT // 2, 0)
    last = first + len(message) + _EXCERPT
    return ("..." if first else "") + line[first:last] + ("..." if last < len(line) else "")
