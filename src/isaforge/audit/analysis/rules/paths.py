"""The rules that go by the way to one instruction."""

from __future__ import annotations

from isaforge.audit.analysis.rules.case import Case, Witness
from isaforge.isa.features import level_of


def on_loading(case: Case, feature: str) -> Witness | None:
    if level_of(feature) is None and case.checks:
        return None  # it may hang on a setting, as lock elision does: see `no_alternative`
    return case.witness(feature, case.exposure.on_loading.among(case.prevalence.users(feature)))


def never_checked(case: Case, feature: str) -> Witness | None:
    functions = case.prevalence.users(feature)
    reachable = case.exposure.in_use.among(functions)
    # Only in a library is every address that is taken in plain sight.
    if reachable or case.program.image.kind == "library" or case.exposure.accepted:
        functions = reachable
    return case.witness(feature, functions)


def no_alternative(case: Case, feature: str) -> Witness | None:
    if (level_of(feature) or 4) < case.assumed_level:
        return None  # `companion` finds it with less work
    exposure, of_a_level = case.exposure, level_of(feature) is not None
    users = case.prevalence.users(feature, only_levels=of_a_level)
    if not of_a_level:  # it may serve a special call, as for AES, that callers check for
        users = exposure.on_loading.among(users) + exposure.on_starting.among(users)
    chain = case.direct.find(feature, users)
    if not chain:
        return None
    return Witness(chain[-1], case.program.steps_using(chain[-1], feature)[0], tuple(chain))


def widely_called(case: Case, feature: str) -> Witness | None:
    if (level_of(feature) or 0) <= case.assumed_level:
        return None
    users = case.prevalence.witnesses(feature)
    found = case.direct.widely_called(feature, users, case.prevalence.is_ordinary)
    return case.witness(feature, case.unnamed(found))


def oldest_choice(case: Case, feature: str) -> Witness | None:
    return case.witness(feature, case.choices.oldest_using(feature))


def unrelated(case: Case, feature: str) -> Witness | None:
    if level_of(feature) is None or not case.exposure.has_few_kernels:
        return None
    functions = unexplained(case, feature)
    return case.witness(feature, functions) if functions and not case.checks.may_escape else None


def unexplained(case: Case, feature: str) -> list[int]:
    """A feature's exposed users that no check leads to, and whose names do not explain them."""
    exposed = case.exposure.in_use.among(case.prevalence.users(feature, only_levels=True))
    return case.unnamed([each for each in exposed if each not in case.checks.downstream])


def misdirected(case: Case, feature: str) -> Witness | None:
    fault = case.misdirections.on_every_cpu(feature, chosen=True)
    return fault and Witness(fault.path[-1], fault.step, fault.path)


def beside_the_check(case: Case, feature: str) -> Witness | None:
    fault = case.misdirections.on_every_cpu(feature, chosen=False)
    return fault and Witness(fault.path[-1], fault.step, fault.path)
