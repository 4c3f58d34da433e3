import json

import pytest

from isaforge import IsaforgeError, audit_artifact
from isaforge.artifacts.bundle import BundledBuild, manifest_text
from isaforge.audit.record import from_record, to_record
from support.packages import library, pack_wheel
from support.programs import DATA


def test_an_audit_survives_json(tmp_path):
    builds = [BundledBuild(2, frozenset({"aes"}), ("core.so",))]
    files = {
        "core.so": library(tmp_path, 3),
        "libm.a": b"!<arch>\n",
        "demo-1.0.dist-info/isaforge-bundle.json": manifest_text(builds),
    }
    audit = audit_artifact(pack_wheel(tmp_path, files))
    assert all([audit.evidence, audit.gaps, audit.builds])
    assert from_record(json.loads(json.dumps(to_record(audit)))) == audit


def test_a_record_of_version_1_opens():
    audit = from_record(json.loads((DATA / "audit-record-v1.json").read_text()))
    assert (audit.title, audit.level, audit.beyond_claim) == ("demo 1.0", 3, {"avx"})
    assert audit.evidence[0].instruction == "vzeroupper"


def test_a_record_of_a_newer_version_is_refused():
    with pytest.raises(IsaforgeError, match="newer isaforge"):
        from_record({"record_version": 3, "path": "demo.whl"})
