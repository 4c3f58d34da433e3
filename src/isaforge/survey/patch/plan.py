"""The repodata patch that gates each package which needs more than it claims."""

from __future__ import annotations

import glob
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.base.files import write_files
from isaforge.base.progress import SILENT, Progress
from isaforge.base.scratch import scratch_folder
from isaforge.base.text import printable
from isaforge.base.yaml import dump_yaml
from isaforge.conda.channels.index import INSTRUCTIONS, instructions_text
from isaforge.conda.gate import gate_dependencies, gate_packages, level_dependency
from isaforge.conda.package import Package, write_package
from isaforge.isa.features import display, level_covering
from isaforge.levels.names import CONDA_FORGE_GATE, LEVEL_GATE
from isaforge.survey.conda_channel import CondaChannel
from isaforge.survey.patch.instructions import (
    Instructions,
    patched_depends,
    set_depends,
    twin_of,
)
from isaforge.survey.published import Published
from isaforge.survey.run import Survey, SurveyOptions, open_survey
from isaforge.survey.verdict import SurveyedFile, Tally

YAML_NAME = "isaforge-patches.yaml"
GENERATOR = Package("isaforge-patches", "1", "0")
"""For `conda-index --patch-generator`, the only way in which a sharded index takes a patch."""


@dataclass(frozen=True)
class GatedPackage:
    verdict: SurveyedFile
    adds: tuple[str, ...]
    """The dependencies that its record gets."""


@dataclass(frozen=True)
class Patch:
    survey: Survey
    tally: Tally
    gated: tuple[GatedPackage, ...]
    left: tuple[SurveyedFile, ...]
    """Packages that need more than they claim, and that a gate would keep off ARM machines too."""
    instructions: Mapping[str, Instructions]
    """By subdir, its patch_instructions.json: the channel's own patches, and the gates."""
    folder: Path | None
    """The channel, unless it is on a server."""
    is_sharded: bool
    """conda-index then takes the instructions only as a package."""

    @property
    def gate_packages(self) -> list[Package]:
        return gate_packages(each for gating in self.gated for each in gating.adds)

    def instructions_now(self) -> Mapping[str, Instructions]:
        """`instructions` once more, with any patch that the channel has gained since the survey."""
        channel = self.survey.source
        assert isinstance(channel, CondaChannel)
        own = {subdir: channel.instructions(subdir) for subdir in self.instructions}
        return _with_gates(own, self.gated, self.survey)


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
        subdirs = channel.subdirs(options.selection)
        instructions = {subdir: channel.instructions(subdir) for subdir in subdirs}
        tally = survey.read(progress)
        faulty = [verdict for verdict in survey.findings() if verdict.beyond_claim]
        gated = tuple(_gating(each, gate) for each in faulty if _is_for_x86_alone(each))
        left = tuple(each for each in faulty if not _is_for_x86_alone(each))
        instructions = _with_gates(instructions, gated, survey)
        yield Patch(survey, tally, gated, left, instructions, channel.folder, channel.is_sharded())


def write_patch(patch: Patch, folder: Path) -> None:
    """Write the instructions and the gate's packages, laid out as in a channel, and beside them
    the same instructions as a package and as YAML."""
    instructions = {
        f"{subdir}/{INSTRUCTIONS}": instructions_text(document).encode()
        for subdir, document in patch.instructions.items()
    }
    with scratch_folder() as scratch:
        packed = write_package(GENERATOR, scratch, instructions).read_bytes()
    for package in patch.gate_packages:
        write_package(package, folder)
    others = {GENERATOR.file_name: packed, YAML_NAME: _yaml(patch.gated).encode()}
    write_files({folder / name: content for name, content in (instructions | others).items()})


def _is_for_x86_alone(verdict: SurveyedFile) -> bool:
    return verdict.file.platform.endswith("-64")


def _gating(verdict: SurveyedFile, gate: str) -> GatedPackage:
    # Beyond its claim is also what it uses behind a CPU check that lets the wrong CPUs through.
    features = verdict.requires | verdict.beyond_claim
    if gate == CONDA_FORGE_GATE:
        # conda-forge has no gates for single features, so AVX alone rounds up to level 3.
        needed = level_dependency(level_covering(features), gate)
    else:
        needed = gate_dependencies(features)
    depends = verdict.file.depends or ()
    return GatedPackage(verdict, tuple(each for each in needed if each not in depends))


def _with_gates(
    instructions: dict[str, Instructions], gated: Sequence[GatedPackage], survey: Survey
) -> dict[str, Instructions]:
    _keep_twins_apart(instructions, gated, survey)
    for gating in gated:
        _instruct(instructions, gating.verdict.file, gating.adds)
    return instructions


def _keep_twins_apart(
    instructions: Mapping[str, Instructions], gated: Iterable[GatedPackage], survey: Survey
) -> None:
    """Keep the dependencies of a gated `.tar.bz2` from replacing those of its `.conda`."""
    files = (gating.verdict.file for gating in gated)
    twins = {(f.platform, f.file_name) for f in files if f.file_name.endswith(".tar.bz2")}
    for verdict in survey.verdicts() if twins else ():
        if (verdict.file.platform, twin_of(verdict.file.file_name)) in twins:
            _instruct(instructions, verdict.file, ())


def _instruct(
    instructions: Mapping[str, Instructions], file: Published, adds: Iterable[str]
) -> None:
    own = instructions[file.platform]
    depends = patched_depends(own, file.file_name, file.depends or ())
    set_depends(own, file.file_name, [*depends, *adds])


def _yaml(gated: Iterable[GatedPackage]) -> str:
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
