"""`bump`: moving a spec to another release, with all that its maintainer wrote."""

from isaforge.spec.bump.update import Bump, bump

__all__ = ["Bump", "bump"]
