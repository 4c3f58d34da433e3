"""Which requests bring a package, and through which dependencies."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Mapping


def chains_to(
    name: str, requested: Iterable[str], dependencies: Mapping[str, Collection[str]]
) -> tuple[tuple[str, ...], ...]:
    """The shortest chain of names from each request that leads to `name`, the shortest first."""
    chains: dict[str, tuple[str, ...]] = {name: (name,)}
    waiting = deque([name])
    while waiting:
        below = waiting.popleft()
        for parent, children in dependencies.items():
            if below in children and parent not in chains:
                chains[parent] = (parent, *chains[below])
                waiting.append(parent)
    return tuple(sorted((chains[each] for each in set(requested) & chains.keys()), key=_brevity))


def _brevity(chain: tuple[str, ...]) -> tuple[int, tuple[str, ...]]:
    return len(chain), chain
