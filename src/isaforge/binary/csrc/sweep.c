/* One pass over code: what each function is made of, and what it refers to. */

#include "native.h"
#include <stdatomic.h>

typedef struct {
    uint64_t low, high; /* the bits of its traits */
    enum role role;
} Form;

/* What iced-x86 has said so far, shared by all threads. Only the holder of the GIL adds to it. */
static Form forms[4096] = {{.role = INVALID}};
static unsigned form_count = 1;
static _Atomic uint16_t form_of_key[1 << KEY_BITS]; /* index + 1; 0 until asked */

/* Most instructions are `is_simple`, and each of those is measured only once. */
typedef struct {
    uint8_t length; /* without REX; 0 until met */
    uint8_t target;
    uint16_t form;
} Simple;
static _Atomic Simple simple[2][1 << 16];

/* Questions come in bursts, and each wait for the GIL can take milliseconds, so once it is
 * taken it is kept for this many bytes of code. */
enum { BYTES_UNDER_GIL = 1 << 18, ALIGNMENT = 16 };

typedef struct {
    const uint8_t *code;
    uint64_t address, end;
    PyObject *classify;
    PyThreadState *released; /* NULL while the GIL is held */
    uint64_t hold_until;
    bool failed;
    List rows, references, seen;
} Sweep;

static const Form *ask(Sweep *self, const uint8_t *window, uint32_t key, uint64_t at)
{
    if (self->released) {
        PyEval_RestoreThread(self->released);
        self->released = NULL;
        self->hold_until = at + BYTES_UNDER_GIL;
    }
    unsigned long long low, high;
    int role;
    PyObject *answer =
        PyObject_CallFunction(self->classify, "y#", window, (Py_ssize_t)LONGEST_INSTRUCTION);
    self->failed = !answer || !PyArg_ParseTuple(answer, "KKi", &low, &high, &role);
    Py_XDECREF(answer);
    if (self->failed)
        return forms;
    unsigned index = 0;
    while (index < form_count && (forms[index].low != low || forms[index].high != high ||
                                  (int)forms[index].role != role))
        index++;
    if (index == sizeof forms / sizeof *forms) {
        PyErr_SetString(PyExc_OverflowError, "too many forms of instruction");
        self->failed = true;
        return forms;
    }
    if (index == form_count)
        forms[form_count++] = (Form){low, high, role};
    atomic_store_explicit(&form_of_key[key], index + 1, memory_order_release);
    return &forms[index];
}

static inline int32_t simple_distance(const uint8_t *opcode, Simple known)
{
    if (known.target == MEMORY_TARGET)
        return int32_at(opcode + 2);
    return known.length < 5 ? (int8_t)opcode[1] : int32_at(opcode + known.length - 4);
}

/* The instruction at `at`, which must end by `limit`. */
static inline const Form *decode(Sweep *self, uint64_t at, uint64_t limit, Shape *shape)
{
    uint8_t padded[WINDOW];
    const uint8_t *window = self->code + (at - self->address);
    if (self->end - at < WINDOW) {
        memset(padded, 0, WINDOW);
        window = memcpy(padded, window, self->end - at);
    }
    unsigned rex = window[0] >> 4 == 4;
    const uint8_t *opcode = window + rex;
    _Atomic Simple *memo = &simple[rex & window[0] >> 3][opcode[0] << 8 | opcode[1]];
    Simple known = atomic_load_explicit(memo, memory_order_acquire);
    if (known.length) {
        *shape = (Shape){.length = rex + known.length, .target = known.target};
        if (known.target != NO_TARGET)
            shape->distance = simple_distance(opcode, known);
        return shape->length > limit - at ? forms : &forms[known.form];
    }
    *shape = measure(window);
    if (!shape->length || shape->length > limit - at)
        return forms;
    unsigned asked = atomic_load_explicit(&form_of_key[shape->key], memory_order_acquire);
    const Form *form = asked ? &forms[asked - 1] : ask(self, window, shape->key, at);
    if (is_simple(opcode) && !self->failed) {
        known = (Simple){shape->length - rex, shape->target, form - forms};
        atomic_store_explicit(memo, known, memory_order_release);
    }
    return form;
}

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

/* Sweep one function, and return where it ends. */
static uint64_t sweep_function(Sweep *self, uint64_t start, uint64_t limit, bool listed)
{
    Form traits = {.low = listed ? 0 : UNLISTED}, sure = traits;
    size_t first = self->references.count, sure_count = first;
    uint64_t at = start, furthest = start;
    bool finished = false;
    while (at < limit && !(finished && !listed)) {
        Shape shape;
        const Form *form = decode(self, at, limit, &shape);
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
            if (form->role == BRANCHES && target > furthest && target < limit)
                furthest = target;
        }
        if (form->role == JUMPS || form->role == STOPS) {
            sure = traits;
            sure_count = self->references.count;
            finished = furthest < at;
        }
    }
    add_row(self, start, at, traits, first);
    if (!self->released && !self->failed && at > self->hold_until)
        self->released = PyEval_SaveThread();
    return at;
}

static void sweep_gap(Sweep *self, uint64_t at, uint64_t limit)
{
    while (at < limit && !self->failed) {
        Shape shape;
        if (self->code[at - self->address] == 0 || self->code[at - self->address] == 0xCC)
            at++;
        else if (decode(self, at, limit, &shape)->role == PADS)
            at += shape.length;
        else if (!self->failed)
            at = sweep_function(self, at, limit, false);
    }
}

static void sweep_all(Sweep *self, const uint64_t *bounds, size_t count)
{
    uint64_t at = self->address;
    for (size_t i = 0; i + 1 < count && !self->failed; i += 2) {
        uint64_t start = bounds[i], end = bounds[i + 1] < self->end ? bounds[i + 1] : self->end;
        if (start < at || start >= end)
            continue;
        sweep_gap(self, at, start);
        if (!self->failed)
            at = sweep_function(self, start, end, true);
    }
    sweep_gap(self, at, self->end);
}

static PyObject *to_bytes(const List *list)
{
    if (list->failed)
        return PyErr_NoMemory();
    return PyBytes_FromStringAndSize((const char *)list->items, list->count * sizeof *list->items);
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
        Sweep self = {code.buf, address, address + code.len, classify, PyEval_SaveThread()};
        sweep_all(&self, bounds.buf, bounds.len / sizeof(uint64_t));
        if (self.released)
            PyEval_RestoreThread(self.released);
        if (!self.failed)
            result = Py_BuildValue("NN", to_bytes(&self.rows), to_bytes(&self.references));
        free(self.rows.items);
        free(self.references.items);
        free(self.seen.items);
    }
    PyBuffer_Release(&code);
    PyBuffer_Release(&bounds);
    return result;
}
