/* The graph of who refers to whom, and walks over it. */

#include "native.h"

enum { NOWHERE = -1, TABLE_STRIDE = 256, MOST_NODES = 1 << (32 - KIND_BITS) };

/* Sorted addresses, and where each slice of their range begins, which shortens a search. */
typedef struct {
    const uint64_t *items;
    size_t count;
    unsigned shift;
    uint32_t *buckets;
} Index;

typedef struct {
    const uint64_t *starts, *ends, *counts, *references, *pointers, *variables;
    size_t functions, reference_count, pointer_count, variable_count;
    List cells;
    Index function_index, cell_index;
    List links; /* source << 32 | target << KIND_BITS | kind */
} Graph;

/* How many of the sorted `items` are at most `value`. */
static inline size_t rank(const uint64_t *items, size_t count, uint64_t value)
{
    if (!count || value < items[0])
        return 0;
    if (value >= items[count - 1])
        return count;
    const uint64_t *base = items;
    for (; count > 1; count -= count / 2)
        base += base[count / 2] <= value ? count / 2 : 0;
    return (size_t)(base - items) + 1;
}

static bool build_index(Index *self, const uint64_t *items, size_t count)
{
    *self = (Index){items, count, .buckets = malloc((count + 2) * sizeof *self->buckets)};
    if (!count || !self->buckets)
        return self->buckets;
    uint64_t span = items[count - 1] - items[0];
    while (span >> self->shift > count)
        self->shift++;
    size_t next = 0;
    for (uint64_t bucket = 0; bucket <= (span >> self->shift) + 1; bucket++) {
        while (next < count && (items[next] - items[0]) >> self->shift < bucket)
            next++;
        self->buckets[bucket] = next;
    }
    return true;
}

static inline size_t indexed_rank(const Index *self, uint64_t value)
{
    if (!self->count || value < self->items[0])
        return 0;
    if (value >= self->items[self->count - 1])
        return self->count;
    const uint32_t *bucket = &self->buckets[(value - self->items[0]) >> self->shift];
    return bucket[0] + rank(self->items + bucket[0], bucket[1] - bucket[0], value);
}

static inline int64_t locate(const Graph *self, uint64_t address)
{
    size_t index = indexed_rank(&self->function_index, address);
    if (index && address < self->ends[index - 1])
        return (int64_t)index - 1;
    index = indexed_rank(&self->cell_index, address);
    if (index && address == self->cells.items[index - 1])
        return (int64_t)(self->functions + index - 1);
    return NOWHERE;
}

/* A radix sort, which skips the bytes that all items share. */
static void sort_unique(List *list)
{
    uint64_t *spare = malloc((list->count + 1) * sizeof *spare), varying = 0;
    list->failed |= !spare;
    for (size_t i = 0; i < list->count; i++)
        varying |= list->items[i] ^ list->items[0];
    for (unsigned shift = 0; shift < 64 && spare; shift += 8) {
        if (!(varying >> shift & 255))
            continue;
        size_t place[257] = {0};
        for (size_t i = 0; i < list->count; i++)
            place[(list->items[i] >> shift & 255) + 1]++;
        for (unsigned byte = 1; byte < 256; byte++)
            place[byte] += place[byte - 1];
        for (size_t i = 0; i < list->count; i++)
            spare[place[list->items[i] >> shift & 255]++] = list->items[i];
        memcpy(list->items, spare, list->count * sizeof *spare);
    }
    free(spare);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (!kept || list->items[i] != list->items[kept - 1])
            list->items[kept++] = list->items[i];
    list->count = kept;
}

static inline void add_if_variable(Graph *self, uint64_t address)
{
    if (rank(self->variables, self->variable_count, address) % 2)
        append(&self->cells, address);
}

static void find_cells(Graph *self)
{
    for (size_t i = 0; i < self->reference_count; i++)
        add_if_variable(self, self->references[i] >> KIND_BITS);
    for (size_t i = 0; i < self->pointer_count; i++) {
        append(&self->cells, self->pointers[2 * i]);
        add_if_variable(self, self->pointers[2 * i + 1]);
    }
    sort_unique(&self->cells);
}

static inline void add_link(Graph *self, int64_t source, int64_t target, unsigned kind)
{
    if (source != NOWHERE && target != NOWHERE)
        append(&self->links, (uint64_t)source << 32 | (uint64_t)target << KIND_BITS | kind);
}

static void find_links(Graph *self)
{
    size_t next = 0;
    for (size_t function = 0; function < self->functions; function++)
        for (uint64_t n = self->counts[function]; n && next < self->reference_count; n--) {
            uint64_t reference = self->references[next++];
            add_link(self, function, locate(self, reference >> KIND_BITS), reference & KIND_MASK);
        }
    for (const uint64_t *p = self->pointers; p < self->pointers + 2 * self->pointer_count; p += 2)
        add_link(self, locate(self, p[0]), locate(self, p[1]), POINTER);

    bool *referred = calloc(self->functions + self->cells.count + 1, sizeof *referred);
    self->links.failed |= !referred;
    for (size_t i = 0; referred && i < self->links.count; i++)
        referred[(uint32_t)self->links.items[i] >> KIND_BITS] = true;
    for (size_t i = 1; referred && i < self->cells.count; i++) {
        size_t node = self->functions + i;
        if (!referred[node] && self->cells.items[i] - self->cells.items[i - 1] <= TABLE_STRIDE)
            add_link(self, node - 1, node, NEXT);
    }
    free(referred);
}

static inline uint64_t reversed(uint64_t link)
{
    uint64_t source = link >> 32, target = (uint32_t)link >> KIND_BITS;
    return target << 32 | source << KIND_BITS | (link & KIND_MASK);
}

/* Group the links by source, or by target: (where each node's edges start, the edges). */
static PyObject *adjacency(const Graph *self, bool backwards)
{
    size_t nodes = self->functions + self->cells.count, count = self->links.count;
    PyObject *first_bytes = PyBytes_FromStringAndSize(NULL, (nodes + 1) * sizeof(uint32_t));
    PyObject *edge_bytes = PyBytes_FromStringAndSize(NULL, count * sizeof(uint32_t));
    if (first_bytes && edge_bytes) {
        uint32_t *first = (uint32_t *)PyBytes_AsString(first_bytes);
        uint32_t *edges = (uint32_t *)PyBytes_AsString(edge_bytes);
        const uint64_t *links = self->links.items;
        Py_BEGIN_ALLOW_THREADS
        memset(first, 0, (nodes + 1) * sizeof *first);
        for (size_t i = 0; i < count; i++)
            first[(backwards ? reversed(links[i]) : links[i]) >> 32]++;
        for (size_t node = 1; node <= nodes; node++)
            first[node] += first[node - 1];
        for (size_t i = count; i--;) {
            uint64_t link = backwards ? reversed(links[i]) : links[i];
            edges[--first[link >> 32]] = (uint32_t)link;
        }
        Py_END_ALLOW_THREADS
    }
    return Py_BuildValue("NN", first_bytes, edge_bytes);
}

/* A function's links are adjacent, so marking each node with its last caller tells repeats. */
static PyObject *count_callees(const Graph *self)
{
    uint32_t *last_caller = calloc(self->functions + self->cells.count + 1, sizeof *last_caller);
    PyObject *result =
        last_caller ? PyBytes_FromStringAndSize(NULL, self->functions) : PyErr_NoMemory();
    if (result) {
        uint8_t *counts = memset(PyBytes_AsString(result), 0, self->functions);
        for (size_t i = 0; i < self->links.count; i++) {
            uint64_t link = self->links.items[i], source = link >> 32;
            uint32_t *last = &last_caller[(uint32_t)link >> KIND_BITS];
            if ((link & KIND_MASK) == CALL && source < self->functions && *last != source + 1) {
                *last = source + 1;
                counts[source] += counts[source] < 255;
            }
        }
    }
    free(last_caller);
    return result;
}

static PyObject *link_graph(Graph *self)
{
    bool fits;
    Py_BEGIN_ALLOW_THREADS
    find_cells(self);
    fits = !self->cells.failed && self->functions + self->cells.count < MOST_NODES &&
           build_index(&self->function_index, self->starts, self->functions) &&
           build_index(&self->cell_index, self->cells.items, self->cells.count);
    if (fits)
        find_links(self);
    Py_END_ALLOW_THREADS
    if (!fits || self->links.failed || self->links.count > UINT32_MAX)
        return PyErr_NoMemory();
    PyObject *cells = PyBytes_FromStringAndSize((const char *)self->cells.items,
                                                self->cells.count * sizeof(uint64_t));
    return Py_BuildValue("NNNN", cells, count_callees(self), adjacency(self, false),
                         adjacency(self, true));
}

PyObject *link_nodes(PyObject *module, PyObject *arguments)
{
    Py_buffer in[6];
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&O&O&", as_words, &in[0], as_words, &in[1], as_words,
                          &in[2], as_words, &in[3], as_words, &in[4], as_words, &in[5]))
        return NULL;
    Graph self = {
        in[0].buf, in[1].buf, in[2].buf, in[3].buf, in[4].buf, in[5].buf,
        .functions = in[0].len / 8, .reference_count = in[3].len / 8,
        .pointer_count = in[4].len / 16, .variable_count = in[5].len / 8,
    };
    PyObject *result = NULL;
    if (in[1].len != in[0].len || in[2].len != in[0].len)
        PyErr_SetString(PyExc_ValueError, "starts, ends and counts differ in length");
    else
        result = link_graph(&self);
    free(self.cells.items);
    free(self.links.items);
    free(self.function_index.buckets);
    free(self.cell_index.buckets);
    for (size_t i = 0; i < sizeof in / sizeof *in; i++)
        PyBuffer_Release(&in[i]);
    return result;
}

typedef struct {
    Py_buffer first, edges, seeds, stops;
    unsigned kinds;
} Walk;

/* Breadth first, so that following `parents` gives a shortest path. */
static void visit(const Walk *self, size_t nodes, int32_t *parents, uint32_t *queue)
{
    const uint32_t *first = self->first.buf, *edges = self->edges.buf, *seeds = self->seeds.buf;
    const uint8_t *stops = self->stops.buf;
    size_t queued = 0, edge_count = self->edges.len / 4;
    memset(parents, NOWHERE, nodes * sizeof *parents);
    for (Py_ssize_t i = 0; i < self->seeds.len / 4; i++)
        if (seeds[i] < nodes && parents[seeds[i]] == NOWHERE)
            parents[seeds[i]] = queue[queued++] = seeds[i];
    for (size_t done = 0; done < queued; done++) {
        uint32_t node = queue[done];
        for (size_t i = first[node]; !stops[node] && i < first[node + 1] && i < edge_count; i++) {
            uint32_t next = edges[i] >> KIND_BITS;
            if (self->kinds >> (edges[i] & KIND_MASK) & 1 && next < nodes &&
                parents[next] == NOWHERE) {
                parents[next] = node;
                queue[queued++] = next;
            }
        }
    }
}

PyObject *walk(PyObject *module, PyObject *arguments)
{
    Walk self;
    if (!PyArg_ParseTuple(arguments, "O&O&O&Iy*", as_half_words, &self.first, as_half_words,
                          &self.edges, as_half_words, &self.seeds, &self.kinds, &self.stops))
        return NULL;
    size_t nodes = self.stops.len;
    PyObject *result = NULL;
    uint32_t *queue = NULL;
    if ((size_t)self.first.len / 4 != nodes + 1 || nodes >= MOST_NODES) {
        PyErr_SetString(PyExc_ValueError, "there must be one stop for each node");
    } else if (!(queue = malloc((nodes + 1) * sizeof *queue))) {
        PyErr_NoMemory();
    } else if ((result = PyBytes_FromStringAndSize(NULL, nodes * sizeof(int32_t)))) {
        int32_t *parents = (int32_t *)PyBytes_AsString(result);
        Py_BEGIN_ALLOW_THREADS
        visit(&self, nodes, parents, queue);
        Py_END_ALLOW_THREADS
    }
    free(queue);
    PyBuffer_Release(&self.first);
    PyBuffer_Release(&self.edges);
    PyBuffer_Release(&self.seeds);
    PyBuffer_Release(&self.stops);
    return result;
}
