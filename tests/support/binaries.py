"""Verdicts on binaries that were never compiled, for the rules that go by names and links."""

from isaforge.artifacts.model import Artifact
from isaforge.audit.artifact import Scan
from isaforge.audit.results import NO_SCRIPTS, BinaryAudit, Evidence, Linkage, symbol_set
from isaforge.audit.usage.assembly import assemble


def binary(*requires, certainty="inferred", exports=(), imports=(), **linkage):
    """With `exports`, only those lead to what it requires."""
    scope = "exports" if exports else "loading" if certainty == "certain" else "use"
    evidence = tuple(
        Evidence(feature, certainty, "a reason", "", scope=scope, exports=tuple(exports))
        for feature in requires
    )
    links = Linkage(imports=symbol_set(imports), **linkage)
    return BinaryAudit("", "ELF", "x86_64", frozenset(requires), evidence=evidence, linkage=links)


def audit_code(binaries, name=None, scripts=NO_SCRIPTS):
    """The audit of a package that holds `binaries`, given by their paths."""
    artifact = Artifact(name or "folder", "conda" if name else "folder", name)
    return assemble(artifact, Scan(binaries, [], len(binaries), scripts))


def optional(binaries, **options):
    return {each.path for each in audit_code(binaries, **options).binaries if each.optional}
