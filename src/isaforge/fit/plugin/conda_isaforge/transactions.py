"""The steps that join each transaction, also a clone or a list of files, which have no solve."""

from __future__ import annotations

from typing import Any

from conda.base.context import context, locate_prefix_by_name
from conda.core.path_actions import Action

from . import memory
from .catalogue import Catalogue, channels_of
from .client import ask, heed, is_active, warn_of_failure
from .packages import Packages


class _Step(Action):
    def verify(self) -> None:
        self._verified = True

    def execute(self) -> None:
        pass

    def reverse(self) -> None:
        pass

    def cleanup(self) -> None:
        pass


class CheckCpu(_Step):
    """Refuses to link what does not run.

    It does so while conda prepares the transaction. `safety_checks: disabled` skips `verify`, and
    after an error in `execute` conda links every package before it rolls back.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        try:
            answer = self._ask()
        except Exception as error:
            warn_of_failure(error)
            return
        if answer:
            heed(answer)
            memory.expect(self.target_prefix, self.link_precs, answer["files"])

    def _ask(self) -> dict[str, Any] | None:
        prefix, linked = self.target_prefix, self.link_precs
        if not linked or not is_active() or memory.is_approved(prefix, linked):
            return None
        packages = Packages(prefix)

        def builds(specs: list[str]) -> list[dict[str, Any]]:
            return packages.describe(Catalogue(channels_of(linked), context.subdirs).search(specs))

        return ask(
            "check",
            {"fetch": packages.fetch, "builds": builds},
            prefix=str(prefix),
            cloned=_cloned(),
            installed=packages.installed(),
            linked=packages.describe(linked),
            unlinked=[record.name for record in self.unlink_precs],
        )


class RememberCpu(_Step):
    """Records the CPU and the pins in the environment."""

    def cleanup(self) -> None:
        """conda calls this once the whole transaction has succeeded."""
        memory.write(self.target_prefix)


def _cloned() -> str | None:
    """The environment that is being cloned or renamed, whose CPU and pins the clone inherits."""
    if context._argparse_args.get("cmd") == "rename":
        return str(context.target_prefix)
    source = context._argparse_args.get("clone")
    if not isinstance(source, str):
        return None
    return source if "/" in source or "\\" in source else str(locate_prefix_by_name(source))
