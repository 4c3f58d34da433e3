"""The report of `isaforge fit`."""

from isaforge.report.fit.document import show_json
from isaforge.report.fit.text import show_outcome, show_plan

__all__ = ["show_json", "show_outcome", "show_plan"]
