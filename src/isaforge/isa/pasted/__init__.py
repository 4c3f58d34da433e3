"""Finding CPUs in the text that people paste.

`flag_lists` reads a system's whole list of flags, `summaries` reads the tools that list only some,
and `machine` tells what else a text says of the machine: its model, and whether it is x86-64.
"""

from isaforge.isa.cpu import Cpu
from isaforge.isa.pasted.flag_lists import listed_cpus
from isaforge.isa.pasted.summaries import summarised_cpus


def cpus_in(text: str, name: str = "pasted CPU") -> list[Cpu]:
    """The distinct x86-64 CPUs that a text describes. `name` serves where it names no model."""
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as copied from a web page
    return listed_cpus(text, name) or summarised_cpus(text, name)
