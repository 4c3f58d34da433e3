"""The repodata patch that gates each package which needs more than it claims."""

from __future__ import annotations

import glob
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isaforge.base.errors import IsaforgeError
from isaforge.base.files import write_files
from isaforge.base.progress import SILENT, Progress
from isaforge.base.text import printable
from isaforge.base.yaml import dump_yaml
from isaforge.conda.gate import gate_dependencies, gate_packages, level_dependency
from isaforge.conda.index import INSTRUCTIONS, section_of
from isaforge.conda.package import Package, write_package
from isaforge.isa.features import display, level_covering
from isaforge.isa.gates import CONDA_FORGE_GATE, LEVEL_GATE
from isaforge.survey.conda_channel import CondaChannel
from isaforge.survey.run import Survey, SurveyOptions, open_survey
from isaforge.survey.verdict import Tally, Verdict

YAML_NAME = "isaforge-patches.yaml"
GENERATOR = Package("isaforge-patches", "1", "0")
"""For `conda-index --patch-generator`, the only way in which a sharded index takes a patch."""


@dataclass(frozen=True)
class Gating:
    verdict: Verdict
    adds: tuple[str, ...]
    """The dependencies that its record gets."""


@dataclass(frozen=True)
class Patch:
    survey: Survey
    tally: Tally
    gated: tuple[Gating, ...]
    left: tuple[Verdict, ...]
    """Packages that need more than they claim, and that a gate would keep off ARM machines too."""
    instructions: Mapping[str, Mapping[str, Any]]
    """By subdir, its patch_instructions.json: the channel's own patches, and the gates."""

    @property
    def gate_packages(self) -> list[Package]:
        return gate_packages(each for gating in self.gated for each in gating.adds)


@contextmanager
def open_patch(
    address: str, options: SurveyOptions, gate: str = LEVEL_GATE, progress: Progress = SILENT
) -> Iterator[Patch]:
    """Survey a channel, and work out its patch. `gate` may be conda-forge's instead of ours."""
    with open_survey(address, options, progress) as survey:
        channel = survey.source
        if not isinstance(channel, CondaChannel):
            raise IsaforgeError(
                f"{channel.label} is a wheel index, which has no metadata that could gate a wheel",
                "find its faulty wheels with `channel survey`, and label them with `wheel tag`",
            )
        instructions = {
            subdir: _empty_instructions() | channel.instructions(subdir)
            for subdir in channel.subdirs(options.selection)
        }
        yield _plan(survey, survey.read(progress), instructions, gate)


def _plan(
    survey: Survey, tally: Tally, instructions: dict[str, dict[str, Any]], gate: str
) -> Patch:
    gated, left = [], []
    for verdict in survey.findings():
        file = verdict.file
        if verdict.beyond_claim and not file.platform.endswith("-64"):
            left.append(verdict)
        elif verdict.beyond_claim:
            depends = file.depends or ()
            adds = tuple(each for each in _gates(verdict.requires, gate) if each not in depends)
            gated.append(Gating(verdict, adds))
            # An instruction replaces a whole field.
            section = instructions[file.platform][section_of(file.file_name)]
            section.setdefault(file.file_name, {})["depends"] = [*depends, *adds]
    return Patch(survey, tally, tuple(gated), tuple(left), instructions)


def write_patch(patch: Patch, folder: Path) -> None:
    """Write the instructions and the gate's packages, laid out as in a channel, and beside them
    the same instructions as a package and as YAML."""
    instructions = {
        f"{subdir}/{INSTRUCTIONS}": instructions_text(document).encode()
        for subdir, document in patch.instructions.items()
    }
    with tempfile.TemporaryDirectory() as scratch:
        packed = write_package(GENERATOR, Path(scratch), instructions).read_bytes()
    for package in patch.gate_packages:
        write_package(package, folder)
    others = {GENERATOR.file_name: packed, YAML_NAME: _yaml(patch.gated).encode()}
    write_files({folder / name: content for name, content in (instructions | others).items()})


def instructions_text(document: Mapping[str, Any]) -> str:
    return json.dumps(document, indent=2, sort_keys=True) + "\n"


def _empty_instructions() -> dict[str, Any]:
    return {
        "patch_instructions_version": 1,
        "packages": {},
        "packages.conda": {},
        "remove": [],
        "revoke": [],
    }


def _gates(requires: frozenset[str], gate: str) -> list[str]:
    # conda-forge has no gates for single features, so AVX alone rounds up to level 3.
    if gate == CONDA_FORGE_GATE:
        return level_dependency(level_covering(requires), gate)
    return gate_dependencies(requires)


def _yaml(gated: Iterable[Gating]) -> str:
    """The form of conda-forge-repodata-patches: a document for each package, platform and gate."""
    groups = defaultdict(list)
    for gating in gated:
        file = gating.verdict.file
        groups[file.name, file.platform, gating.adds].append(gating.verdict)
    documents = []
    for (name, subdir, adds), verdicts in groups.items():
        excess = frozenset().union(*(verdict.beyond_claim for verdict in verdicts))
        condition = {
            "subdir_in": subdir,
            "artifact_in": [glob.escape(verdict.file.file_name) for verdict in verdicts],
            "timestamp_lt": max(verdict.file.timestamp or 0 for verdict in verdicts) + 1,
        }
        why = " ".join(printable(f"{name} requires {display(excess)}, undeclared.").split())
        documents.append(
            f"# {why}\n" + dump_yaml({"if": condition, "then": [{"add_depends": list(adds)}]})
        )
    return "---\n".join(documents) or "# No package needs a gate that it lacks.\n"
