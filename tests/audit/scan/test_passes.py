"""Which binaries are read a second time, with what other libraries report about the CPU."""

from dataclasses import replace

import pytest

from isaforge.audit.results import Answer
from isaforge.audit.scan.passes import answers_for
from support.binaries import audit_code, binary


@pytest.mark.parametrize(("inferred", "is_read_again"), [("popcnt", False), ("avx2", True)])
def test_a_binary_is_read_again_only_if_an_answer_could_lower_its_needs(inferred, is_read_again):
    asking = binary("avx", certainty="certain", imports=["level"])
    asking = replace(
        asking,
        requires=asking.requires | {inferred},
        evidence=asking.evidence + binary(inferred).evidence,
    )
    telling = binary(reports=(Answer("level", ()),))
    audit = audit_code({"libasking.so": asking, "libtelling.so": telling})
    assert ("libasking.so" in answers_for(audit)) == is_read_again
