"""A binary as a graph of its functions, and of the cells of data that they refer to."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from operator import le

from isaforge.base.pool import WorkerPool
from isaforge.binary.decoding.backend import backend
from isaforge.binary.decoding.forms import KIND_BITS, KIND_MASK, Edge, classify
from isaforge.binary.image import CorruptBinaryError, Image, Region

_CHUNK = 8 << 20
"""About this much code is one thread's share of a sweep."""
_ROW = 5


class Reach:
    """The nodes that a walk came to, and how."""

    def __init__(self, parents: bytes) -> None:
        self._parents = memoryview(parents).cast("i")

    def __contains__(self, node: int) -> bool:
        return self._parents[node] >= 0

    def among(self, nodes: Iterable[int]) -> list[int]:
        parents = self._parents
        return [node for node in nodes if parents[node] >= 0]

    def path_to(self, node: int) -> list[int]:
        """A shortest path from a seed down to `node`."""
        path = [node]
        while self._parents[path[-1]] != path[-1]:
            path.append(self._parents[path[-1]])
        return path[::-1]


class Graph:
    """Nodes are numbers: first the functions, then the cells, each in order of address."""

    def __init__(self, image: Image, landmarks: Iterable[int] = ()) -> None:
        """The constants at `landmarks` get cells too, so that their users can be found."""
        self.image = image
        rows, references = _sweep(image)
        self.starts, self.ends = rows[0::_ROW], rows[1::_ROW]
        self.traits = [
            high << 64 | low if high else low
            for low, high in zip(rows[2::_ROW], rows[3::_ROW], strict=True)
        ]
        """For each function, the bits that `forms` defines."""
        bounds = _data_bounds(image, landmarks)
        cells, callees, forwards, backwards = backend().link(
            self.starts, self.ends, rows[4::_ROW], references, image.pointers, bounds
        )
        self.callee_counts = callees
        """For each function, how many different nodes it calls, up to 255."""
        self.cells = memoryview(cells).cast("Q")
        self._forwards = [memoryview(table).cast("I") for table in forwards]
        self._backwards = [memoryview(table).cast("I") for table in backwards]

    def __len__(self) -> int:
        return len(self.starts) + len(self.cells)

    def is_function(self, node: int) -> bool:
        return node < len(self.starts)

    def address(self, node: int) -> int:
        return self.starts[node] if self.is_function(node) else self.cells[node - len(self.starts)]

    def size(self, function: int) -> int:
        return self.ends[function] - self.starts[function]

    def node_at(self, address: int) -> int | None:
        """The function that holds `address`, or the cell that begins there."""
        index = bisect_right(self.starts, address) - 1
        if index >= 0 and address < self.ends[index]:
            return index
        index = bisect_left(self.cells, address)
        is_cell = index < len(self.cells) and self.cells[index] == address
        return len(self.starts) + index if is_cell else None

    def nodes_at(self, addresses: Iterable[int]) -> list[int]:
        return [node for node in map(self.node_at, addresses) if node is not None]

    def cells_between(self, low: int, high: int) -> range:
        first = len(self.starts)
        return range(first + bisect_left(self.cells, low), first + bisect_left(self.cells, high))

    def targets(self, node: int, *kinds: Edge) -> list[int]:
        """The nodes that `node` refers to, in one of these ways or, if none is given, in any."""
        return _neighbours(self._forwards, node, kinds)

    def sources(self, node: int, *kinds: Edge) -> list[int]:
        """The nodes that refer to `node`."""
        return _neighbours(self._backwards, node, kinds)

    def walk(
        self,
        seeds: Iterable[int],
        kinds: Iterable[Edge],
        stops: Iterable[int] = (),
        *,
        backwards: bool = False,
    ) -> Reach:
        """Follow edges of these kinds from `seeds`, entering but never leaving the `stops`."""
        flags = bytearray(len(self))
        for node in stops:
            flags[node] = True
        mask = sum(1 << kind for kind in kinds)
        edges = self._backwards if backwards else self._forwards
        return Reach(backend().walk(*edges, array("I", seeds), mask, flags))


def _neighbours(tables: Sequence[memoryview], node: int, kinds: Sequence[Edge]) -> list[int]:
    first, edges = tables
    return [
        edge >> KIND_BITS
        for edge in edges[first[node] : first[node + 1]]
        if not kinds or edge & KIND_MASK in kinds
    ]


def _sweep(image: Image) -> tuple[array[int], array[int]]:
    bounds = _sorted_pairs(image.functions)
    starts = bounds[::2]

    def sweep(chunk: Region) -> tuple[bytes, bytes]:
        first, last = bisect_left(starts, chunk.address), bisect_left(starts, chunk.end)
        code = image.data[chunk.offset : chunk.offset + chunk.size]
        result: tuple[bytes, bytes] = backend().sweep(
            code, chunk.address, bounds[2 * first : 2 * last], classify
        )
        return result

    chunks = [chunk for region in _code_regions(image) for chunk in _chunks(region, starts)]
    rows, references = array("Q"), array("Q")
    large = sum(chunk.size for chunk in chunks) > 4 * _CHUNK
    with WorkerPool() as pool:
        for more_rows, more_references in (pool.map if large else map)(sweep, chunks):
            rows.frombytes(more_rows)
            references.frombytes(more_references)
    return rows, references


def _code_regions(image: Image) -> list[Region]:
    regions = sorted((each for each in image.code if each.size), key=lambda each: each.address)
    if (
        any(region.end >> 60 or region.offset + region.size > len(image.data) for region in regions)
        or any(before.end > after.address for before, after in pairwise(regions))
        or sum(region.size for region in regions) > len(image.data)
    ):
        raise CorruptBinaryError(image.format, "its code lies outside the file, or overlaps")
    return regions


def _chunks(region: Region, starts: Sequence[int]) -> Iterator[Region]:
    """Cut a region where functions start."""
    address = region.address
    while address < region.end:
        index = bisect_left(starts, address + _CHUNK)
        end = min(starts[index], region.end) if index < len(starts) else region.end
        yield Region(address, end - address, region.offset + address - region.address)
        address = end


def _sorted_pairs(flat: array[int]) -> array[int]:
    starts = flat[::2]
    if all(map(le, starts, islice(starts, 1, None))):
        return flat
    return array("Q", chain.from_iterable(sorted(zip(starts, flat[1::2], strict=True))))


def _data_bounds(image: Image, landmarks: Iterable[int]) -> array[int]:
    """Start, end, start, end... of the data that may hold variables, imports or pointer tables."""
    spans = [(each.start, each.stop) for each in image.variables]
    spans += [(address, address + 1) for address in landmarks]
    for slots in (image.imports, image.pointers[::2]):
        if slots:  # a table may begin a little before its first pointer
            spans.append((max(min(slots) - 64, 0), max(slots) + 1))
    bounds = array("Q")
    for start, end in sorted(span for span in spans if 0 <= span[0] < span[1] < 2**64):
        if bounds and start <= bounds[-1]:
            bounds[-1] = max(bounds[-1], end)
        else:
            bounds.extend([start, end])
    return bounds
