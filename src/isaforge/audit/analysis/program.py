"""The functions of a binary that count as code, and what they are called."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache, cached_property, reduce
from itertools import chain
from operator import or_

from isaforge.audit.analysis import thresholds
from isaforge.audit.analysis.names import names_a_cpu
from isaforge.binary.decoding.forms import (
    ANY_FEATURE,
    ASKS_CPU,
    BIT,
    LEGACY_SSE,
    UNDECODED,
    UNLISTED,
    Edge,
    Role,
    bits_of,
    features_in,
)
from isaforge.binary.flow import Flow, Step
from isaforge.binary.graph import Graph
from isaforge.binary.image import Image
from isaforge.isa.features import CONDA_FLOOR, level_features

CALLS = (Edge.CALL, Edge.POINTER)
"""The edges of a call: straight to a function, or by way of a slot that points to it."""
USES = (*CALLS, Edge.ADDRESS, Edge.READ, Edge.NEXT)
"""The edges by which code may come to run: also a taken address, or a table that holds one."""

_BYTES_KEPT = 400_000
"""Of decoded code, which takes about a hundred times as much memory."""
_BEYOND_ALL_CODE = 2**64
_STUB_SIZE = 16
_TOO_LONG_FOR_DATA = 64
_JUMP_THROUGH_SLOT = re.compile(rb"(\xf3\x0f\x1e\xfa)?[\xf2\x48]?\xff\x25")
_CPUINFO = re.compile(rb"/proc/cp(?=.{0,40}info)", re.DOTALL)
"""A compiler may build the path in code, from pieces of eight bytes."""
_FEATURE_WORD = re.compile(rb"avx|sse4|ssse3")
_LARGEST_CODE_SEARCHED = 32 << 20
_TRANSFERS = (Role.CALLS, Role.JUMPS, Role.BRANCHES)


class Program:
    """The graph of an x86-64 image, with the questions that the rules ask of it."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self._cpuinfo_paths = list(image.find(_CPUINFO, image.strings))
        self.graph = Graph(image, self._cpuinfo_paths)
        self.traits = self.graph.traits
        self._flows: dict[int, Flow] = {}
        self._bytes_kept = 0
        self.through_stubs = cache(self._through_stubs)
        self._calls: dict[int, dict[int, list[Step]]] = {}
        self._code_by_traits: dict[int, list[int]] = {}
        self._by_traits: dict[int, list[int]] = defaultdict(list)
        for function, traits in enumerate(self.traits):
            self._by_traits[traits].append(function)
        self._feature_bits = ANY_FEATURE & ~bits_of(image.assumed)
        self.featured = self.having(self._feature_bits)
        """The functions that use any feature."""
        self.resolvers = set(self.functions_at(image.resolvers))

    @cached_property
    def features(self) -> frozenset[str]:
        featured = (traits for traits in self._by_traits if traits & self._feature_bits)
        return features_in(reduce(or_, filter(self._code_with, featured), 0) & self._feature_bits)

    @cached_property
    def legacy_functions(self) -> int:
        """How many functions were surely compiled for CPUs without AVX."""
        return self._count(LEGACY_SSE, but_not=BIT["avx"])

    @cached_property
    def is_all_avx(self) -> bool:
        """Whether there is next to nothing that a CPU without AVX could fall back on."""
        return self.count("avx") >= thresholds.AVX_TO_ONE_WITHOUT * (self.legacy_functions + 1)

    @cached_property
    def kernels(self) -> list[int]:
        """The functions that stand out from the rest by using something newer than v2."""
        return self.having(self._kernel_bits)

    def is_kernel(self, function: int) -> bool:
        return bool(self.traits[function] & self._kernel_bits)

    @cached_property
    def _kernel_bits(self) -> int:
        common = set(level_features(2))
        if self.is_all_avx:
            most = self.count("avx") / thresholds.AVX_TO_ONE_WITHOUT
            common |= {each for each in self.features if self.count(each) > most}
        return self._feature_bits & ~bits_of(common)

    def count(self, feature: str) -> int:
        return self._count(BIT[feature])

    def _count(self, bits: int, but_not: int = 0) -> int:
        return sum(len(self._by_traits[traits]) for traits in self._matching(bits, but_not))

    def _matching(self, bits: int, but_not: int) -> list[int]:
        return [traits for traits in self._by_traits if traits & bits and not traits & but_not]

    def cpuinfo_readers(self) -> set[int]:
        """Many programs read /proc/cpuinfo only to count processors, and those name no feature."""
        image, graph = self.image, self.graph
        if not image.strings or self.features <= CONDA_FLOOR:
            return set()
        is_large = sum(region.size for region in image.code) > _LARGEST_CODE_SEARCHED
        code = () if is_large and self._count(ASKS_CPU) else image.code
        found = set(self.functions_at(image.find(_CPUINFO, code)))
        for cell in graph.nodes_at(self._cpuinfo_paths):
            found |= self.users(cell, Edge.ADDRESS, Edge.READ)
        return found if found and any(image.find(_FEATURE_WORD, [*image.strings, *code])) else set()

    def features_of(self, node: int) -> frozenset[str]:
        traits = self.traits[node] if self.graph.is_function(node) else 0
        return features_in(traits & self._feature_bits)

    def having(self, bits: int, but_not: int = 0) -> list[int]:
        """The functions that have any of these traits, leaving out data that looks like code."""
        return sorted(chain.from_iterable(map(self._code_with, self._matching(bits, but_not))))

    def _code_with(self, traits: int) -> list[int]:
        if traits & UNLISTED and traits not in self._code_by_traits:
            self._code_by_traits[traits] = list(filter(self._is_code, self._by_traits[traits]))
        return self._code_by_traits.get(traits, self._by_traits[traits])

    def flow(self, function: int) -> Flow:
        if function not in self._flows:
            self._bytes_kept += self.graph.size(function)
            if self._bytes_kept > _BYTES_KEPT:
                self._flows.clear()
                self._calls.clear()
                self._bytes_kept = self.graph.size(function)
            bounds = self.graph.starts[function], self.graph.ends[function]
            self._flows[function] = Flow(self.image, *bounds)
        return self._flows[function]

    def is_stub(self, node: int) -> bool:
        """Whether a node only passes a call on: a slot, or a jump through one."""
        graph = self.graph
        if not graph.is_function(node):
            return True
        if graph.size(node) > _STUB_SIZE or self.features_of(node):
            return False
        code = self.image.code_at(graph.starts[node], _STUB_SIZE)
        return _JUMP_THROUGH_SLOT.match(code) is not None

    def users(self, node: int, *kinds: Edge) -> set[int]:
        """The functions that refer to `node` in these ways, directly or through stubs."""
        graph = self.graph
        found, seen, pending = set(), {node}, [node]
        while pending:
            for source in graph.sources(pending.pop(), Edge.POINTER, *kinds):
                if source not in seen:
                    seen.add(source)
                    if self.is_stub(source):
                        pending.append(source)
                    else:
                        found.add(source)
        return found

    def _through_stubs(self, node: int) -> int:
        """The node that a reference to `node` ends at."""
        for _ in range(3):
            onward = self.graph.targets(node, *CALLS) if self.is_stub(node) else []
            if not onward:
                break
            node = onward[0]
        return node

    def calls_in(self, function: int) -> dict[int, list[Step]]:
        """By callee, the instructions with which a function calls or jumps to others."""
        if function in self._calls:
            return self._calls[function]
        calls: dict[int, list[Step]] = {}
        for step in self.flow(function).steps.values():
            if step.role in _TRANSFERS and step.target is not None:
                node = self.graph.node_at(step.target)
                if node is not None and node != function:
                    calls.setdefault(self.through_stubs(node), []).append(step)
        self._calls[function] = calls
        return calls

    def steps_using(self, function: int, feature: str) -> list[Step]:
        return self.flow(function).where(lambda step: step.traits & BIT[feature])

    def names(self, functions: Collection[int]) -> dict[int, str]:
        """The symbols of those functions that have one."""
        starts, exports = self.graph.starts, self.image.exports
        unexported = [starts[each] for each in functions if starts[each] not in exports]
        local = self.image.name_functions(unexported) if unexported else {}
        named = ((each, exports.get(starts[each]) or local.get(starts[each])) for each in functions)
        return {function: name for function, name in named if name}

    def is_named_for_cpu(self, function: int) -> bool:
        """Whether it is exported by a name like `sum_avx2`."""
        return names_a_cpu(self.image.exports.get(self.graph.starts[function], ""))

    @cached_property
    def exported(self) -> list[int]:
        # A merge, since aligned addresses collide in a hash table, and there may be a million.
        addresses = iter(sorted(self.image.exports))
        found, address = [], -1
        for function, start in enumerate(self.graph.starts):
            while address < start:
                address = next(addresses, _BEYOND_ALL_CODE)
            if address == start:
                found.append(function)
        return found

    def imported(self, wanted: Callable[[str], bool]) -> list[int]:
        """The slots of the imports whose names are `wanted`."""
        imports = self.image.imports
        names = set(filter(wanted, set(imports.values())))
        return self.graph.nodes_at(slot for slot, name in imports.items() if name in names)

    def entries(self, *kinds: str) -> list[int]:
        return self.functions_at(each.address for each in self.image.entries if each.kind in kinds)

    def functions_at(self, addresses: Iterable[int]) -> list[int]:
        return [node for node in self.graph.nodes_at(addresses) if self.graph.is_function(node)]

    def _is_code(self, function: int) -> bool:
        """Whether something runs an unlisted function, or points at its very start."""
        graph, seen, pending = self.graph, {function}, [function]
        while pending:
            node = pending.pop()
            if not self.traits[node] & UNLISTED or self._is_way_in(node):
                return True
            if self.traits[node] & UNDECODED or graph.sources(node, Edge.READ, Edge.WRITE):
                continue
            if graph.sources(node, Edge.POINTER, Edge.ADDRESS) and self._returns(node):
                return True
            callers = [each for each in graph.sources(node, Edge.CALL) if each not in seen]
            seen.update(callers)
            pending += callers
        return False

    def _returns(self, function: int) -> bool:
        """Whether it ends as code does. Data would not decode for long."""
        end = self.graph.ends[function]
        return self.graph.size(function) > _TOO_LONG_FOR_DATA or not any(
            step.instruction.next_ip == end and step.role not in (Role.STOPS, *_TRANSFERS)
            for step in self.flow(function).steps.values()
        )

    def _is_way_in(self, function: int) -> bool:
        return self.graph.starts[function] in self.image.exports or function in self._entries

    @cached_property
    def _entries(self) -> set[int]:
        image = self.image
        return set(self.functions_at([*image.resolvers, *(e.address for e in image.entries)]))
