/* One pass over code: what each function is made of, and what it refers to. */

#include "decoder.h"

enum { ALIGNMENT = 16 };

typedef struct {
    Decoder decoder;
    List rows, references, seen;
} Sweep;

static inline enum kind kind_of_reference(enum role role)
{
    return role == PLAIN ? READ : role == LEA ? ADDRESS : role == STORE ? WRITE : CALL;
}

/* Make `seen` an empty hash set with room to spare for `count` items. */
static void clear_set(List *seen, size_t count)
{
    for (seen->count = 4; seen->count < 4 * count;)
        seen->count *= 2;
    while (seen->room < seen->count && !seen->failed)
        grow(seen);
    if (!seen->failed)
        memset(seen->items, 0xFF, seen->count * sizeof *seen->items); /* no reference is all ones */
}

/* Add an item to the set, and tell whether it is new. */
static inline bool is_new(List *seen, uint64_t item)
{
    size_t mask = seen->count - 1, place = item * 0x9E3779B97F4A7C15 >> 32 & mask;
    for (; seen->items[place] != UINT64_MAX; place = (place + 1) & mask)
        if (seen->items[place] == item)
            return false;
    seen->items[place] = item;
    return true;
}

/* Add a function's row, dropping its branches to itself, and the references that it repeats. */
static void add_row(Sweep *self, uint64_t start, uint64_t end, Form traits, size_t first)
{
    List *references = &self->references;
    size_t kept = first;
    clear_set(&self->seen, references->count - first);
    references->failed |= self->seen.failed;
    for (size_t i = first; i < references->count && !references->failed; i++) {
        uint64_t target = references->items[i] >> KIND_BITS;
        if ((target < start || target >= end) && is_new(&self->seen, references->items[i]))
            references->items[kept++] = references->items[i];
    }
    references->count = kept;
    uint64_t row[] = {start, end, traits.low, traits.high, kept - first};
    for (size_t i = 0; i < sizeof row / sizeof *row; i++)
        append(&self->rows, row[i]);
}

/* A longer branch is a jump to another function, as in portable.py. */
enum { LONGEST_BRANCH = 8192 };

/* Whether one of the references from `first` on is a branch to `address`. */
static bool is_branched_to(const Sweep *self, size_t first, uint64_t address)
{
    uint64_t wanted = address << KIND_BITS | kind_of_reference(BRANCHES);
    for (size_t i = self->references.count; i > first; i--)
        if (self->references.items[i - 1] == wanted)
            return true;
    return false;
}

/* Sweep one function, and return where it ends. */
static uint64_t sweep_function(Sweep *self, uint64_t start, uint64_t limit, bool listed)
{
    Form traits = {.low = listed ? 0 : UNLISTED}, sure = traits;
    size_t first = self->references.count, sure_count = first;
    uint64_t at = start, furthest = start, returned = 0;
    bool finished = false, may_part = !listed, only_calls = !listed;
    while (at < limit && !(finished && !listed)) {
        Shape shape;
        const Form *form = decode(&self->decoder, at, limit, &shape);
        if (only_calls && form->role == PADS && at > start)
            break;
        only_calls &= form->role == CALLS;
        if (returned && form->role != PADS) {
            if (!is_branched_to(self, first, at)) {
                at = returned;
                break;
            }
            returned = 0;
        }
        if (form->role == INVALID) {
            traits = sure;
            traits.low |= UNDECODED;
            self->references.count = sure_count;
            at = (at | (ALIGNMENT - 1)) + 1;
            at = at < limit ? at : limit;
            break;
        }
        at += shape.length;
        traits.low |= form->low;
        traits.high |= form->high;
        if (shape.target != NO_TARGET && form->role != PADS) {
            uint64_t target = at + (uint64_t)(int64_t)shape.distance;
            append(&self->references, target << KIND_BITS | kind_of_reference(form->role));
            if (form->role == BRANCHES && target > furthest && target < limit
                && target - at < LONGEST_BRANCH)
                furthest = target;
        }
        if (form->role == JUMPS || form->role == STOPS) {
            sure = traits;
            sure_count = self->references.count;
            finished = furthest < at;
            may_part &= form->role == STOPS || shape.target != NO_TARGET;
            returned = may_part && form->role == STOPS ? at : 0;
        }
    }
    add_row(self, start, at, traits, first);
    if (!self->decoder.released && !self->decoder.failed && at > self->decoder.hold_until)
        self->decoder.released = PyEval_SaveThread();
    return at;
}

static void sweep_gap(Sweep *self, uint64_t at, uint64_t limit)
{
    while (at < limit && !self->decoder.failed) {
        Shape shape;
        uint8_t first = self->decoder.code[at - self->decoder.address];
        if (first == 0 || first == 0xCC)
            at++;
        else if (decode(&self->decoder, at, limit, &shape)->role == PADS)
            at += shape.length;
        else if (!self->decoder.failed)
            at = sweep_function(self, at, limit, false);
    }
}

static void sweep_all(Sweep *self, const uint64_t *bounds, size_t count)
{
    uint64_t at = self->decoder.address, last = self->decoder.end;
    for (size_t i = 0; i + 1 < count && !self->decoder.failed; i += 2) {
        uint64_t start = bounds[i], end = bounds[i + 1] < last ? bounds[i + 1] : last;
        if (start < at || start >= end)
            continue;
        sweep_gap(self, at, start);
        if (!self->decoder.failed)
            at = sweep_function(self, start, end, true);
    }
    sweep_gap(self, at, last);
}

PyObject *sweep(PyObject *module, PyObject *arguments)
{
    Py_buffer code, bounds;
    unsigned long long address;
    PyObject *classify, *result = NULL;
    if (!PyArg_ParseTuple(arguments, "y*KO&O", &code, &address, as_words, &bounds, &classify))
        return NULL;
    if (address >> 60) {
        PyErr_SetString(PyExc_ValueError, "the address is out of range");
    } else {
        Sweep self = {{code.buf, address, address + code.len, classify, PyEval_SaveThread()}};
        sweep_all(&self, bounds.buf, bounds.len / sizeof(uint64_t));
        if (self.decoder.released)
            PyEval_RestoreThread(self.decoder.released);
        if (!self.decoder.failed)
            result = Py_BuildValue("NN", to_bytes(&self.rows), to_bytes(&self.references));
        free(self.rows.items);
        free(self.references.items);
        free(self.seen.items);
    }
    PyBuffer_Release(&code);
    PyBuffer_Release(&bounds);
    return result;
}
