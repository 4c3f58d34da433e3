"""Reading a spec, and reporting everything that is wrong with it at once."""

from isaforge.spec.reader.document import accepted_in, parse_spec, read_spec
from isaforge.spec.reader.keys import KEYS

__all__ = ["KEYS", "accepted_in", "parse_spec", "read_spec"]
