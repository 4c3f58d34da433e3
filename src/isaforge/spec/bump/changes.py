"""What a new release changes in a spec."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import zip_longest

from isaforge.base.errors import IsaforgeError
from isaforge.spec.bump.editing import SpecText
from isaforge.spec.bump.requirements import Revision, revisions
from isaforge.spec.detect.project import Project
from isaforge.spec.model import RemoteSource, Requirements, Spec
from isaforge.spec.pythons import minor_version
from isaforge.spec.reader import parse_spec

_SECTIONS = ("build", "host", "run")


@dataclass(frozen=True)
class Change:
    """One value of a spec. `old` is None for one that is added, and `new` for one removed."""

    key: str
    old: str | None
    new: str | None


@dataclass(frozen=True)
class Revised:
    text: str
    changes: tuple[Change, ...]
    warnings: tuple[str, ...]


def revised(
    spec: Spec,
    text: str,
    version: str,
    source: Mapping[str, str],
    old: Project | None,
    new: Project | None,
) -> Revised:
    """`source` has the new values of its keys. `old` and `new` describe the two releases."""
    document, changes, warnings = SpecText(text), [], []
    wanted = {"version": version, "build.number": "0"}
    wanted |= {
        f"source.{key}" if document.has(f"source.{key}") else "source": value
        for key, value in source.items()
    }
    for key, value in wanted.items():
        if (before := document.value(key)) and before != value:
            document.set(key, value)
            changes.append(Change(key, before, value))
    if new and new.python_min:
        changes += _follow_python_min(document, spec, old, new.python_min)
    lists = {section: list(getattr(spec.requirements, section)) for section in _SECTIONS}
    for section, revision in _revisions(spec, old, new):
        key = f"requirements.{section}"
        if revision.is_taken:
            changes += _revise(document, key, lists[section], revision)
        elif revision.written or revision.wanted:
            own, theirs = (
                ", ".join(each) or "nothing" for each in (revision.written, revision.wanted)
            )
            warnings.append(f"{key} keeps your {own}, where the release now asks for {theirs}")
    requirements = Requirements(*map(tuple, lists.values()))
    moved = _verified(spec, document.text, version, source, requirements)
    return Revised(document.text, tuple(changes), (*warnings, *_remarks(moved, old, new)))


def _follow_python_min(
    document: SpecText, spec: Spec, old: Project | None, wanted: str
) -> Iterator[Change]:
    own = spec.python_min
    if own:
        is_unedited = bool(old and old.python_min == own)
        if own != wanted and (is_unedited or minor_version(own) < minor_version(wanted)):
            document.set("python_min", wanted)
            yield Change("python_min", own, wanted)
    elif old and old.python_min != wanted and not document.has("python_min"):
        document.add_after("version", "python_min", wanted)
        yield Change("python_min", None, wanted)


def _revisions(
    spec: Spec, old: Project | None, new: Project | None
) -> Iterator[tuple[str, Revision]]:
    for section in _SECTIONS if new else ():
        assert new
        before = getattr(old.requirements, section) if old else None
        written, after = getattr(spec.requirements, section), getattr(new.requirements, section)
        yield from ((section, each) for each in revisions(written, before, after))


def _revise(document: SpecText, key: str, items: list[str], revision: Revision) -> Iterator[Change]:
    """Change the text, and `items` in step with it."""
    gone = [each for each in revision.written if each not in revision.wanted]
    come = [each for each in revision.wanted if each not in revision.written]
    for before, after in zip_longest(gone, come):
        if before and after:
            document.replace_item(key, items.index(before), after)
            items[items.index(before)] = after
        elif before:
            document.remove_item(key, items.index(before))
            items.remove(before)
        else:
            document.add_item(key, after)
            items.append(after)
        yield Change(key, before, after)


def _verified(
    spec: Spec, text: str, version: str, source: Mapping[str, str], requirements: Requirements
) -> Spec:
    """With aliases and merge keys, an edit of the text may change more or less than it should."""
    expected = replace(
        spec, version=version, requirements=requirements, build=replace(spec.build, number=0)
    )
    if "url" in source:
        expected = replace(expected, source=RemoteSource(**source))
    elif source:
        expected = replace(expected, source=(spec.file.parent / source["path"]).resolve())
    actual = parse_spec(text, spec.file)
    assert isinstance(actual, Spec)
    # The default Python follows python_min.
    if replace(actual, python_min=spec.python_min, pythons=spec.pythons) != expected:
        message = f"{spec.file} cannot be edited without changing other values too"
        raise IsaforgeError(message, "write out the aliases and `<<` keys that bump would change")
    return actual


def _remarks(spec: Spec, old: Project | None, new: Project | None) -> Iterator[str]:
    if not new:
        return
    if new.python_min:
        for python in spec.pythons:
            if minor_version(python) < minor_version(new.python_min):
                yield f"this release needs Python {new.python_min}, so take {python} out of python"
    if not old:
        return
    if new.about.license != old.about.license and new.about.license != spec.about.license:
        yield f"the licence was {old.about.license}, and now seems to be {new.about.license}"
    if old.build.abi3 != new.build.abi3 != spec.build.abi3:
        now = "now builds" if new.build.abi3 else "no longer seems to build"
        yield f"the project {now} for the stable ABI, so change build.abi3"
    for language in sorted({*new.build.languages} - {*old.build.languages, *spec.build.languages}):
        yield f"this release has code in {language}, which build.languages lacks"
    yield from (
        warning for warning in new.warnings if _gist(warning) not in map(_gist, old.warnings)
    )


def _gist(warning: str) -> str:
    """Without its line number."""
    return warning.partition(": ")[2] or warning
