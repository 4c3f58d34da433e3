"""Each rule has a case that it alone decides, and each threshold a case that turns on it."""

import pytest

from isaforge.audit.analysis import thresholds
from isaforge.audit.analysis.binary import audit_binary
from isaforge.audit.analysis.rules import table as rules
from isaforge.audit.analysis.thresholds import Spread
from support.assembly import (
    ASK,
    CHECK,
    FALLBACK,
    HAS_AVX2,
    HIDDEN_CHECK,
    KERNEL,
    ORDINARY,
    USE,
    assemble,
    calling,
    constructor,
    either,
    function,
    table,
    variables,
)
from support.programs import ROOT

FLAG = "test %edi, %edi"
NOPS = ".fill 200, 1, 0x90"
NEVER = 10**9


def ordinary(*features):
    return "; ".join([ORDINARY, *(USE[each] for each in features)])


def exposed(bodies):
    return HIDDEN_CHECK + table(bodies) + function("Run", calling())


def guarded(bodies):
    return CHECK + table(bodies) + function("Run", either(HAS_AVX2, calling()))


def inverted(test=HAS_AVX2, name="Run"):
    return KERNEL + function(name, either(test, FALLBACK, "call kernel"))


def passed_on(depth, padding=""):
    """A right check, whose answer comes up through several functions."""
    steps = [function(f"pass{n + 1}", padding, f"call pass{n}") for n in range(depth)]
    run = function("Run", f"call pass{depth}; test $32, %eax; jz 1f; call kernel; 1:")
    return function("pass0", ASK) + "".join(steps) + KERNEL + run


def blind_module(bodies):
    entry = function("PyInit_case", either(HAS_AVX2, calling()))
    return CHECK + table(bodies) + entry


PLAIN = ordinary("sse2")
DENSE = exposed([ordinary("popcnt")] * 10 + [PLAIN] * 30)
EVERYWHERE = guarded([ordinary("popcnt")] * 64)
AVX_ON_LOADING = constructor("f", USE["avx"])
COMPANION = exposed([ordinary("avx", "fma")] * 5 + [ordinary("avx")] * 10) + AVX_ON_LOADING
WIDELY_CALLED = exposed([PLAIN + "; call kernel"] * 8) + KERNEL
DIRECT = HIDDEN_CHECK + KERNEL + function("Run", either(FLAG, "call kernel", "xor %eax, %eax"))
UNRELATED = table([USE["avx2"]] * 3, "loose") + function("Other", calling("loose"))
UNRELATED += guarded([USE["avx2"]])
LATE_CHECK = CHECK + KERNEL + function("first", either(FLAG, "call kernel"))
LATE_CHECK += constructor("set_up", "call first", either(HAS_AVX2, "call kernel"))
OLDEST_CHOICE = (
    CHECK
    + KERNEL
    + variables("chosen")
    + function("narrow", USE["sse4_1"])
    + constructor(
        "choose",
        either(
            HAS_AVX2,
            "lea kernel(%rip), %rax; mov %rax, chosen(%rip)",
            "call is_allowed@PLT; test %eax, %eax; jz 2f; "
            "lea narrow(%rip), %rax; mov %rax, chosen(%rip); 2:",
        ),
    )
    + function("Run", "call *chosen(%rip)")
)

CASES = {
    "on-loading": ("avx2", HIDDEN_CHECK + KERNEL + constructor("f", either(FLAG, "call kernel"))),
    "never-checked": ("avx2", table([USE["avx2"]]) + function("Run", calling())),
    "pervasive": ("popcnt", DENSE),
    "everywhere": ("popcnt", EVERYWHERE),
    "no-alternative": ("avx2", DIRECT),
    "widely-called": ("avx2", WIDELY_CALLED),
    "misdirected": ("avx2", CHECK + inverted()),
    "beside-the-check": (
        "avx2",
        CHECK
        + function("choose", "call ask", USE["avx2"], "test $32, %eax; jz 1f; call other@PLT; 1:")
        + function("Run", either(FLAG, "call choose; call a@PLT; call b@PLT")),
    ),
    "oldest-choice": ("sse4_1", OLDEST_CHOICE),
    "unrelated": ("avx2", UNRELATED),
    "companion": ("fma", COMPANION),
    "implied": ("sse4_1", guarded([USE["sse4_1"]]) + constructor("f", USE["avx2"])),
}


def test_every_rule_has_a_case_and_is_in_the_manual():
    names = [rule.name for rule in rules.RULES]
    assert names == list(CASES)
    manual = (ROOT / "docs" / "how-the-audit-decides.md").read_text()
    assert [name for name in names if f"| `{name}` |" not in manual] == []


@pytest.mark.parametrize("name", CASES)
def test_a_rule_finds_what_no_other_does(tmp_path, monkeypatch, name):
    feature, source = CASES[name]
    library = assemble(tmp_path, source)
    assert {e.feature: e.rule for e in audit_binary(library).evidence}.get(feature) == name
    monkeypatch.setattr(rules, "RULES", [rule for rule in rules.RULES if rule.name != name])
    assert feature not in audit_binary(library).requires


@pytest.mark.parametrize(("before", "after"), [(USE["popcnt"], "nop"), ("nop", USE["popcnt"])])
def test_an_instruction_that_was_moved_ahead_of_its_check_is_required(tmp_path, before, after):
    busy = [f"call other{n}@PLT" for n in range(9)]
    ask = ASK.replace("$7", "$1").replace("%ebx, %eax", "%ecx, %eax")
    source = variables("has") + constructor(
        "f", ask, "shr $23, %eax; and $1, %eax; mov %al, has(%rip)", *busy
    )
    source += table([f"{before}; " + either("cmpb $0, has(%rip)", after)]) + function(
        "Run", calling()
    )
    assert audit_binary(assemble(tmp_path, source)).requires == (
        {"popcnt"} if after == "nop" else set()
    )


def test_a_large_build_for_avx_may_export_a_way_to_a_newer_kernel(tmp_path):
    source = exposed([ordinary("avx")] * 201) + KERNEL + function("Hash", "call kernel")
    assert audit_binary(assemble(tmp_path, source)).requires == {"avx"}


@pytest.mark.parametrize("is_used", [False, True])
def test_an_export_that_only_a_named_kernel_leads_to_is_part_of_it(tmp_path, is_used):
    """A C++ library exports its templates' methods, also those of a variant that it never picks."""
    methods = "".join(function(f"Method{n}", ordinary("avx")) for n in range(10))
    calls = [f"call Method{n}@PLT" for n in range(10)]
    source = exposed([PLAIN] * 10) + methods + function("CreateAvx", *calls)
    source += function("Create", *calls) if is_used else ""
    assert audit_binary(assemble(tmp_path, source)).requires == ({"avx"} if is_used else set())


def test_an_export_does_not_need_what_it_reaches_only_through_a_check(tmp_path):
    source = CHECK + KERNEL + function("chosen", "call kernel") + function("log", "nop")
    source += function("Checked", "call log", either(HAS_AVX2, "call chosen"))
    source += function("Unchecked", "call kernel")
    (evidence,) = audit_binary(assemble(tmp_path, source)).evidence
    assert evidence.exports == ("Unchecked",)


@pytest.mark.parametrize(
    ("other", "requires"), [(FALLBACK, set()), ("call abort@PLT; ud2", {"avx2"})]
)
def test_a_branch_to_another_function_is_an_alternative_if_that_returns(tmp_path, other, requires):
    source = HIDDEN_CHECK + KERNEL + function("other", other)
    source += function("Run", f"{FLAG}; jz other; jmp kernel")
    assert audit_binary(assemble(tmp_path, source)).requires == requires


def test_a_call_that_never_returns_does_not_run_into_the_next_function(tmp_path):
    unlisted = f".text; give_up: call abort@PLT; .p2align 4; other: {USE['avx2']}; ret\n"
    source = CHECK + unlisted + constructor("f", f"{FLAG}; jz give_up")
    source += function("Run", either(HAS_AVX2, "call other"))
    assert audit_binary(assemble(tmp_path, source)).requires == set()


def remembering(count):
    """A right check, which keeps its answer among other variables."""
    names = [f"kept{n}" for n in range(count)]
    keep = constructor("keep", "call ask", *(f"mov %eax, {name}(%rip)" for name in names))
    run = function("Run", "testb $32, kept0(%rip); jz 1f; call kernel; 1:")
    return CHECK + KERNEL + variables(*names) + keep + run


NESTED = CHECK + KERNEL + function("Run", "call ask; mov %eax, %edi; call work")
NESTED += function("work", NOPS, either("test $32, %edi", FALLBACK, "call kernel"))
COUNTED = CHECK + inverted(
    "call ask; or $31, %eax; xor %ecx, %ecx;"
    "3: shr %eax; inc %ecx; cmp $5, %ecx; jne 3b; test $1, %al"
)
RECORD = variables("kept") + inverted("call ask; testb $32, kept+200(%rip)") + CHECK
RECORD += constructor("keep", ASK, "lea kept(%rip), %rdx; mov %eax, 200(%rdx)")
POPULAR = CHECK + function("note", "call ask; mov %eax, (%rdi)")
POPULAR += table([ordinary("popcnt") + "; call note"] * 60 + [PLAIN] * 60)
POPULAR += function("Run", calling())

# The threshold, another value for it, a case, and a feature with its standing under each value.
TURNS = [
    ("ORDINARY_CALLEES", 0, exposed([USE["popcnt"]] * 20), "popcnt", "dispatched", "required"),
    ("DENSE", Spread(functions=11), DENSE, "popcnt", "required", "dispatched"),
    ("DENSE", Spread(), exposed([ordinary("popcnt")] * 7), "popcnt", "dispatched", "required"),
    (
        "DENSE",
        Spread(functions=8),
        exposed([ordinary("popcnt")] * 10 + [PLAIN] * 300),
        "popcnt",
        "dispatched",
        "required",
    ),
    (
        "WIDESPREAD",
        Spread(functions=NEVER),
        exposed(([ordinary("popcnt")] + [PLAIN] * 24) * 30),
        "popcnt",
        "required",
        "dispatched",
    ),
    ("EVERYWHERE", Spread(runs=NEVER), EVERYWHERE, "popcnt", "required", "dispatched"),
    (
        "EVERYWHERE",
        Spread(runs=30),
        guarded([ordinary("popcnt")] * 50 + [PLAIN] * 14),
        "popcnt",
        "dispatched",
        "required",
    ),
    (
        "EVERYWHERE_WHEN_BLIND",
        {},
        blind_module([ordinary("popcnt"), PLAIN] * 32),
        "popcnt",
        "required",
        "dispatched",
    ),
    ("AVX_TO_ONE_WITHOUT", NEVER, guarded([ordinary("avx")] * 20), "avx", "required", "dispatched"),
    ("COMPANION", Spread(functions=6), COMPANION, "fma", "required", "dispatched"),
    (
        "COMPANION",
        Spread(),
        exposed([ordinary("avx", "fma")] * 4 + [ordinary("avx")] * 10) + AVX_ON_LOADING,
        "fma",
        "dispatched",
        "required",
    ),
    (
        "AVX_TO_ONE_OF_F16C",
        NEVER,
        table([USE["f16c"]] + [USE["avx"]] * 21) + function("Run", calling()),
        "f16c",
        "warned of",
        "required",
    ),
    ("MANY_CALLERS", 9, WIDELY_CALLED, "avx2", "required", "dispatched"),
    (
        "MANY_CALLERS",
        1,
        exposed([PLAIN + "; call kernel"] * 7) + KERNEL,
        "avx2",
        "dispatched",
        "required",
    ),
    ("FEW_KERNELS", 2, UNRELATED, "avx2", "required", "dispatched"),
    ("QUICK_RETURN", 0, DIRECT, "avx2", "required", "dispatched"),
    (
        "QUICK_RETURN",
        NEVER,
        HIDDEN_CHECK + KERNEL + function("Run", either(FLAG, "call kernel", NOPS)),
        "avx2",
        "dispatched",
        "required",
    ),
    ("REPORTER_SIZE", 100, passed_on(2, NOPS), "avx2", "dispatched", "required"),
    ("REPORTER_DEPTH", 2, passed_on(3), "avx2", "dispatched", "required"),
    ("FEW_VARIABLES", 11, remembering(12), "avx2", "dispatched", "required"),
    ("POPULAR", NEVER, POPULAR, "popcnt", "required", "dispatched"),
    ("LARGEST_RECORD", 100, RECORD, "avx2", "required", "dispatched"),
    ("BYTES_A_SEARCH", 1, DIRECT, "avx2", "required", "doubted"),
    ("BYTES_OF_GUARDS", 1, LATE_CHECK, "avx2", "required", "doubted"),
    ("STEPS_A_FILE", 5, CHECK + inverted(), "avx2", "required", "dispatched"),
    ("STEPS_A_GUARD", 20, COUNTED, "avx2", "required", "dispatched"),
    ("HELPER_SIZE", 100, NESTED, "avx2", "required", "dispatched"),
    ("CALLS_FOLLOWED", 0, NESTED, "avx2", "required", "dispatched"),
    ("LOOP_TURNS", 2, COUNTED, "avx2", "required", "dispatched"),
    ("SETTERS_TRIED", 0, RECORD, "avx2", "required", "dispatched"),
]


def standing(library, feature):
    audit = audit_binary(library)
    if any(feature in doubt.features for doubt in audit.doubts):
        return "doubted"
    found = {"required": audit.requires, "warned of": audit.half_precision}
    return next((name for name in found if feature in found[name]), "dispatched")


def test_every_threshold_has_a_case():
    assert {turn[0] for turn in TURNS} == set(filter(str.isupper, vars(thresholds)))


@pytest.mark.parametrize("turn", TURNS, ids=lambda turn: f"{turn[0]}-{turn[4]}")
def test_a_case_turns_on_a_threshold(tmp_path, monkeypatch, turn):
    name, other, source, feature, with_it, without_it = turn
    library = assemble(tmp_path, source)
    assert standing(library, feature) == with_it
    monkeypatch.setattr(thresholds, name, other)
    assert standing(library, feature) == without_it
