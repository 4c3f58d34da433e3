"""What the reports on conda channels share: records, shortfalls and the line that installs."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence

from isaforge.audit.wording import evidence_sentence, leading
from isaforge.base.text import redact
from isaforge.base.yaml import dump_yaml
from isaforge.conda.channels.records import Record, Shortfall
from isaforge.isa.features import display, ordered
from isaforge.report import terminal

_LINES_OF_FAILURE = 12


def record_document(record: Record) -> dict[str, object]:
    return {
        "name": record.name,
        "version": record.version,
        "build": record.build,
        "build_number": record.build_number,
        "channel": record.channel,
    }


def shortfall_document(shortfall: Shortfall) -> dict[str, object]:
    return {
        **record_document(shortfall.record),
        "missing": ordered(shortfall.missing),
        "evidence": evidence_sentence(shortfall.evidence) if shortfall.evidence else None,
    }


def features(missing: frozenset[str]) -> str:
    return display(leading(missing))


def warn_of_side_need(need: Shortfall, where: str) -> None:
    module = need.evidence.file.rpartition("site-packages/")[2] if need.evidence else "a module"
    terminal.warning(
        f"{need.record.name} {need.record.version} runs {where}, but {module} "
        f"requires {features(need.missing)}, and will crash if that code is used"
    )


def warn_of_assumption(package: str, assumed: frozenset[str]) -> None:
    terminal.warning(
        f"{package} requires {features(assumed)}, which no level promises. The gate takes it for "
        "granted, but some virtual machines and a few CPUs lack it."
    )


def channel_options(channels: Iterable[str]) -> list[str]:
    return [word for channel in channels for word in ("-c", redact(channel))]


def install_command(name: str, channels: Sequence[str]) -> str:
    options = ["--strict-channel-priority", *channel_options(channels)]
    return shlex.join(["conda", "install", *options, name])


def show_failure(heading: str, account: str) -> None:
    """A solver's account of a failure, which can run to hundreds of lines."""
    lines = account.splitlines()
    if len(lines) > _LINES_OF_FAILURE:
        lines[_LINES_OF_FAILURE:] = ["... (--json has the rest)"]
    terminal.say("\n", "\n  ".join([heading, *lines]))


def show_install(name: str, channels: Sequence[str], pin: str | None) -> None:
    """The command that installs from a channel of ours, and the settings that keep it so."""
    terminal.say(
        "\nInstall it with:\n\n  ", terminal.styled(install_command(name, channels), "bold")
    )
    terminal.say(
        "\nWithout strict priority a solver can go round this channel. "
        "To make it last, put this in your .condarc:\n"
    )
    settings = dump_yaml({"channel_priority": "strict", "channels": list(channels)})
    for line in settings.splitlines():
        terminal.say("  ", line)
    if pin:
        terminal.say(
            f"\nWhere {name} is installed already, conda may keep it. "
            f"To replace it, install your level's pin, such as {pin}."
        )
