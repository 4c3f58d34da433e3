"""A selector over builds that others published: find what runs at each level, and steer to it."""

from isaforge.fit.selector.make import make_selector
from isaforge.fit.selector.results import Selector, SelectorRequest

__all__ = ["Selector", "SelectorRequest", "make_selector"]
