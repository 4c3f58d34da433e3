"""The sweep, the graph and the walk in Python, through iced-x86 alone.

The C extension does the same, some thirty times as fast, and the tests hold it to this module.
Tables go in as arrays and come out as the bytes of arrays.
"""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, repeat

import iced_x86 as iced

from isaforge.binary.decoding.forms import (
    DECODER_OPTIONS,
    KIND_BITS,
    KIND_MASK,
    UNDECODED,
    UNLISTED,
    Edge,
    Role,
    form_of,
    target_of,
)

Words = Sequence[int]

_ALIGNMENT = 16
_TABLE_STRIDE = 256
_LONGEST_BRANCH = 8192
"""A longer branch is a jump to another function, and must not join all that lies between."""
_KIND_OF_ROLE = {Role.PLAIN: Edge.READ, Role.LEA: Edge.ADDRESS, Role.STORE: Edge.WRITE}


def sweep(code: memoryview, address: int, bounds: Words, classify: object) -> tuple[bytes, bytes]:
    """Decode `code`, which lies at `address` and holds the functions in the sorted `bounds`.

    Returns a row for each function, listed or found between the listed ones (start, end, low and
    high bits of its traits, number of references), and their references (address and `Edge`), each
    once. `classify` is how the C sweep asks iced-x86; this one asks directly.
    """
    sweeper = _Sweeper(bytes(code), address)
    at, last = address, address + len(code)
    for start, end in zip(bounds[::2], bounds[1::2], strict=False):
        if at <= start < min(end, last):
            sweeper.gap(at, start)
            at = sweeper.function(start, min(end, last), listed=True)
    sweeper.gap(at, last)
    return sweeper.rows.tobytes(), sweeper.references.tobytes()


class _Sweeper:
    def __init__(self, code: bytes, address: int) -> None:
        self._code, self._address = code, address
        self._decoder = iced.Decoder(64, code, DECODER_OPTIONS)
        self.rows, self.references = array("Q"), array("Q")

    def gap(self, at: int, limit: int) -> None:
        while at < limit:
            if self._code[at - self._address] in (0x00, 0xCC):
                at += 1
                continue
            instruction, _, role = next(self._decode(at, limit))
            at = instruction.next_ip if role == Role.PADS else self.function(at, limit)

    def function(self, start: int, limit: int, *, listed: bool = False) -> int:
        """Sweep one function, and return where it ends.

        One that is not listed ends at the first jump or return that no branch passes. It also
        ends at a return, unless a branch or a table of cases can lead to what follows. Nothing but
        calls and then padding is a way to `abort`, and ends there. On meeting data, what was found
        since the last jump or return is dropped: it was data too.
        """
        traits = sure = 0 if listed else UNLISTED
        references: list[int] = []
        sure_count, at, furthest = 0, start, start
        returned, may_part, only_calls = 0, not listed, not listed
        for instruction, bits, role in self._decode(start, limit):
            if only_calls and role == Role.PADS and at > start:
                break
            only_calls &= role == Role.CALLS
            if returned and role != Role.PADS:
                if at << KIND_BITS | Edge.CALL not in references:
                    at = returned
                    break
                returned = 0
            if role == Role.INVALID:
                traits = sure | UNDECODED
                del references[sure_count:]
                at = min(at - at % _ALIGNMENT + _ALIGNMENT, limit)
                break
            at = instruction.next_ip
            traits |= bits
            target = target_of(instruction)
            if target is not None and role != Role.PADS:
                references.append(target % 2**61 << KIND_BITS | _KIND_OF_ROLE.get(role, Edge.CALL))
                if role == Role.BRANCHES and furthest < target < min(limit, at + _LONGEST_BRANCH):
                    furthest = target
            if role in (Role.JUMPS, Role.STOPS):
                sure, sure_count = traits, len(references)
                may_part &= role == Role.STOPS or target is not None
                returned = at if may_part and role == Role.STOPS else 0
                if not listed and furthest < at:
                    break
        outward = [
            each for each in dict.fromkeys(references) if not start <= each >> KIND_BITS < at
        ]
        self.references.extend(outward)
        self.rows.extend([start, at, traits % 2**64, traits >> 64, len(outward)])
        return at

    def _decode(self, at: int, limit: int) -> Iterator[tuple[iced.Instruction, int, Role]]:
        self._decoder.position, self._decoder.ip = at - self._address, at
        while at < limit:
            instruction = self._decoder.decode()
            at = instruction.next_ip
            yield (instruction, *(form_of(instruction) if at <= limit else (0, Role.INVALID)))


def link(
    starts: Words, ends: Words, counts: Words, references: Words, pointers: Words, variables: Words
) -> tuple[bytes, bytes, tuple[bytes, bytes], tuple[bytes, bytes]]:
    """Turn references into edges between nodes: the functions, and after them the cells.

    A cell is the slot of a pointer, or an address within the sorted bounds of `variables` that
    something refers to. Returns the cells' addresses, how many nodes each function calls, and the
    edges by source and by target.
    """
    slots, targets = pointers[::2], pointers[1::2]
    referred = {*(each >> KIND_BITS for each in references), *targets}
    cells = sorted({*slots, *(each for each in referred if bisect_right(variables, each) % 2)})
    node_at = {address: node for node, address in enumerate(cells, len(starts))}
    for address in referred.union(slots):
        index = bisect_right(starts, address) - 1
        if index >= 0 and address < ends[index]:
            node_at[address] = index

    sources = chain.from_iterable(map(repeat, range(len(starts)), counts))
    links = [
        (source, node_at[reference >> KIND_BITS], reference & KIND_MASK)
        for source, reference in zip(sources, references, strict=False)
        if reference >> KIND_BITS in node_at
    ]
    links += [
        (node_at[slot], node_at[target], Edge.POINTER)
        for slot, target in zip(slots, targets, strict=True)
        if target in node_at
    ]
    heads = {target for _, target, _ in links}
    links += [
        (node - 1, node, Edge.NEXT)
        for index, node in enumerate(range(len(starts) + 1, len(starts) + len(cells)), 1)
        if node not in heads and cells[index] - cells[index - 1] <= _TABLE_STRIDE
    ]
    nodes = len(starts) + len(cells)
    backwards = ((target, source, kind) for source, target, kind in links)
    callees = Counter(source for source, _, kind in set(links) if kind == Edge.CALL)
    return (
        array("Q", cells).tobytes(),
        bytes(min(callees[each], 255) for each in range(len(starts))),
        _adjacency(iter(links), nodes),
        _adjacency(backwards, nodes),
    )


def _adjacency(links: Iterator[tuple[int, int, int]], nodes: int) -> tuple[bytes, bytes]:
    edges: list[list[int]] = [[] for _ in range(nodes)]
    for source, target, kind in links:
        edges[source].append(target << KIND_BITS | kind)
    first = array("I", accumulate(map(len, edges), initial=0))
    return first.tobytes(), array("I", chain.from_iterable(edges)).tobytes()


def walk(first: Words, edges: Words, seeds: Words, kinds: int, stops: bytes | bytearray) -> bytes:
    """For each node, the node from which a breadth-first walk came to it, or -1.

    The walk follows the edges whose kind has its bit set in `kinds`. It enters a node that is set
    in `stops`, but does not leave it. A seed is its own parent.
    """
    parents = array("i", [-1]) * len(stops)
    queue = list(dict.fromkeys(seeds))
    for seed in queue:
        parents[seed] = seed
    for node in queue:
        for edge in () if stops[node] else edges[first[node] : first[node + 1]]:
            if kinds >> (edge & KIND_MASK) & 1 and parents[edge >> KIND_BITS] < 0:
                parents[edge >> KIND_BITS] = node
                queue.append(edge >> KIND_BITS)
    return parents.tobytes()
