/* Where the instructions of some kinds begin, for a caller that is going to overwrite them.
 *
 * A sweep would take a table within the code for instructions. So the flow of control is followed
 * from where functions begin, and what it does not reach counts as code only on evidence. */

#include "decoder.h"

/* What is known of each byte. */
enum {
    START = 1,     /* an instruction begins here, if this is code */
    CODE = 2,      /* the flow reaches it */
    SITE = 4,      /* an instruction of a wanted kind begins here */
    DATA = 8,      /* it is read or written, is part of a variable, or is no instruction */
    TAKEN = 16,    /* its address is taken */
    LISTED = 32,   /* it lies within a function's bounds */
    EDGE = 64,     /* such a function begins or ends here */
    SWITCHED = 128 /* that function jumps to addresses that it computes */
};

/* Tables hold bytes that decode by chance, but seldom this many in a row. */
enum { NEAR_DATA = 256 };

/* The wanted bits of some sites' traits, and how many of them are in code and in doubt. */
typedef struct {
    uint64_t low, high, sure, doubtful;
} Kind;

/* Every place is an offset into the code. */
typedef struct {
    Decoder decoder;
    uint64_t size;
    uint8_t *marks; /* one more than `size` */
    Form wanted;
    List entries; /* where the flow is known to go */
    List returns; /* where it goes if a call returns */
    List blocks;  /* start, end, start, end... of what decodes between the code that it reaches */
} Search;

typedef struct {
    const Form *form;
    uint64_t next, target;
    bool branches, refers; /* to `target`, which may lie outside the code */
    uint32_t key;
} Step;

static inline Step step_at(Search *self, uint64_t at)
{
    Shape shape;
    const Form *form = decode(&self->decoder, at, self->size, &shape);
    uint64_t next = at + shape.length;
    return (Step){form, next, next + (uint64_t)(int64_t)shape.distance,
                  shape.target == BRANCH_TARGET,
                  shape.target == MEMORY_TARGET && form->role != PADS, shape.key};
}

static inline bool ends_block(Step step)
{
    return step.form->role == JUMPS || step.form->role == STOPS;
}

/* Whether it is an instruction, and leaves alone the code that is known. */
static inline bool fits(const Search *self, Step step)
{
    return step.form->role != INVALID && !(self->marks[step.next - 1] & CODE);
}

static void mark_range(Search *self, uint64_t start, uint64_t end, uint8_t mark)
{
    uint8_t *marks = self->marks;
    for (end = end < self->size ? end : self->size; start < end; start++)
        marks[start] |= mark;
}

static inline void mark_instruction(Search *self, uint64_t at, Step step)
{
    bool is_wanted = step.form->low & self->wanted.low || step.form->high & self->wanted.high ||
                     is_tzcnt(step.key);
    self->marks[at] = (self->marks[at] & ~SITE) | START | (is_wanted ? SITE : 0);
    if (step.refers && step.target < self->size)
        self->marks[step.target] |= step.form->role == LEA ? TAKEN : DATA;
}

static void mark_switched(Search *self, uint64_t at)
{
    if ((self->marks[at] & (LISTED | SWITCHED)) != LISTED)
        return;
    uint64_t start = at, end = at + 1;
    while (start && !(self->marks[start] & EDGE))
        start--;
    while (end < self->size && !(self->marks[end] & EDGE))
        end++;
    mark_range(self, start, end, SWITCHED);
}

/* `call 1f; .byte ...; 1: pop` is a way to get the address of the bytes. */
static inline bool calls_over_data(const Search *self, Step call)
{
    return call.branches && call.target < self->size && call.target - call.next - 1 < 4096 &&
           (self->marks[call.target] & (LISTED | EDGE)) == LISTED;
}

/* Mark the straight run of code from `at`, and note where else it leads. */
static void follow(Search *self, uint64_t at)
{
    uint8_t *marks = self->marks;
    while (at < self->size && !(marks[at] & CODE)) {
        Step step = step_at(self, at);
        if (!fits(self, step))
            return;
        mark_instruction(self, at, step);
        marks[at] |= CODE;
        for (uint64_t inside = at + 1; inside < step.next; inside++)
            marks[inside] = (marks[inside] & ~(START | SITE)) | CODE;
        if (step.branches && step.target < self->size && !(marks[step.target] & CODE))
            append(&self->entries, step.target);
        if (step.form->role == JUMPS && !step.branches && !step.refers)
            mark_switched(self, at);
        if (ends_block(step) || (marks[at] & LISTED && marks[step.next] & EDGE))
            return;
        if (step.form->role == CALLS && (!(marks[at] & LISTED) || calls_over_data(self, step))) {
            append(&self->returns, step.next);
            return;
        }
        at = step.next;
    }
}

/* Whether `at` begins instructions that end in a jump or a return, or run into known code. Two zero
 * bytes decode, but no compiler emits them. `end` is where the block ends, or goes wrong. */
static bool is_block(Search *self, uint64_t at, uint64_t *end)
{
    for (*end = at; *end < self->size && !(self->marks[*end] & CODE);) {
        Step step = step_at(self, *end);
        const uint8_t *bytes = self->decoder.code + *end;
        if (!fits(self, step) || (!bytes[0] && !bytes[1]))
            return false;
        *end = step.next;
        if (ends_block(step) || (step.form->role == CALLS && self->marks[*end] & EDGE))
            return true;
    }
    return *end < self->size;
}

static uint8_t marks_within(const Search *self, uint64_t start, uint64_t end)
{
    uint8_t found = 0;
    while (start < end)
        found |= self->marks[start++];
    return found;
}

/* A call may never return, so what comes after one waits until all that refers to it is known. */
static void follow_all(Search *self)
{
    while (self->entries.count || self->returns.count) {
        if (self->entries.count) {
            follow(self, self->entries.items[--self->entries.count]);
            continue;
        }
        uint64_t at = self->returns.items[--self->returns.count], end;
        if (is_block(self, at, &end) && !(marks_within(self, at, end) & (DATA | TAKEN)))
            follow(self, at);
    }
}

/* Decode the bytes between the code that is known, into `blocks` and DATA. */
static void divide_the_rest(Search *self)
{
    for (uint64_t at = 0, end; at < self->size && !self->decoder.failed; at = end) {
        uint8_t first = self->decoder.code[at];
        end = at + 1;
        if (self->marks[at] & CODE || first == 0 || first == 0xCC)
            continue;
        Step step = step_at(self, at);
        if (step.form->role == PADS && fits(self, step)) {
            end = step.next;
        } else if (is_block(self, at, &end)) {
            append(&self->blocks, at);
            append(&self->blocks, end);
            for (; at < end; at = step.next)
                mark_instruction(self, at, step = step_at(self, at));
        } else {
            mark_range(self, at, ++end, DATA);
        }
    }
}

static bool is_near_data(const Search *self, uint64_t start, uint64_t end)
{
    for (int i = 0; i < NEAR_DATA && start && !(self->marks[start - 1] & CODE); i++)
        start--;
    for (int i = 0; i < NEAR_DATA && end < self->size && !(self->marks[end] & CODE); i++)
        end++;
    return marks_within(self, start, end) & DATA;
}

/* Whether a block branches or calls, and never to where no instruction begins. */
static bool branches_well(Search *self, uint64_t at, uint64_t end)
{
    bool branches = false;
    for (Step step; at < end; at = step.next) {
        step = step_at(self, at);
        if (step.form->role == INVALID)
            return false;
        if (step.branches && (step.target >= self->size || !(self->marks[step.target] & START)))
            return false;
        branches |= step.branches;
    }
    return branches;
}

static bool is_code(Search *self, uint64_t start, uint64_t end)
{
    uint8_t marks = marks_within(self, start, end);
    bool is_a_case = marks & SWITCHED && !(marks & TAKEN);
    return !is_near_data(self, start, end) && (is_a_case || branches_well(self, start, end));
}

static void search(Search *self)
{
    follow_all(self);
    divide_the_rest(self);
    for (size_t i = 0; i + 1 < self->blocks.count; i += 2) {
        uint64_t start = self->blocks.items[i], end = self->blocks.items[i + 1];
        if (!(self->marks[start] & CODE) && is_code(self, start, end)) {
            follow(self, start);
            follow_all(self);
        }
    }
}

/* The last kind takes what the others have no room for, as doubtful. */
static void collect(Search *self, uint64_t offset, List *sites, Kind kinds[MOST_KINDS])
{
    for (uint64_t at = 0; at < self->size; at++) {
        if (!(self->marks[at] & SITE))
            continue;
        const Form *form = step_at(self, at).form;
        uint64_t low = form->low & self->wanted.low, high = form->high & self->wanted.high;
        Kind *kind = kinds, *last = kinds + MOST_KINDS - 1;
        while (kind < last && kind->sure + kind->doubtful &&
               (kind->low != low || kind->high != high))
            kind++;
        kind->low |= low;
        kind->high |= high;
        if ((self->marks[at] & (CODE | DATA)) != CODE || kind == last) {
            kind->doubtful++;
        } else {
            kind->sure++;
            unsigned first_byte = self->decoder.code[at];
            append(sites, (offset + at) << SITE_SHIFT | first_byte << 8 | (kind - kinds));
        }
    }
}

static void mark_what_is_given(Search *self, uint64_t address, const Py_buffer *functions,
                               const Py_buffer *entries, const Py_buffer *variables)
{
    const uint64_t *words = functions->buf;
    for (size_t i = 0; i + 1 < functions->len / sizeof *words; i += 2) {
        uint64_t start = words[i] - address, end = words[i + 1] - address;
        if (start < end && end <= self->size) {
            mark_range(self, start, end, LISTED);
            self->marks[start] |= EDGE;
            self->marks[end] |= EDGE;
            append(&self->entries, start);
        }
    }
    words = entries->buf;
    for (size_t i = 0; i < entries->len / sizeof *words; i++)
        append(&self->entries, words[i] - address);
    words = variables->buf;
    for (size_t i = 0; i + 1 < variables->len / sizeof *words; i += 2)
        mark_range(self, words[i] - address, words[i + 1] - address, DATA);
}

PyObject *find_sites(PyObject *module, PyObject *arguments)
{
    Py_buffer code, functions, entries, variables, kinds;
    unsigned long long address, offset, low, high;
    PyObject *classify, *result = NULL;
    if (!PyArg_ParseTuple(arguments, "y*KKO&O&O&KKOw*", &code, &address, &offset, as_words,
                          &functions, as_words, &entries, as_words, &variables, &low, &high,
                          &classify, &kinds))
        return NULL;
    Search self = {{code.buf, 0, code.len, classify}, code.len, .wanted = {low, high}};
    List sites = {0};
    if (kinds.len != MOST_KINDS * sizeof(Kind) || (uintptr_t)kinds.buf % sizeof(uint64_t)) {
        PyErr_SetString(PyExc_ValueError, "expected an aligned table of kinds");
    } else if (!(self.marks = calloc(self.size + 1, 1))) {
        PyErr_NoMemory();
    } else {
        mark_what_is_given(&self, address, &functions, &entries, &variables);
        search(&self);
        collect(&self, offset, &sites, kinds.buf);
        sites.failed |= self.entries.failed | self.returns.failed | self.blocks.failed;
        if (!self.decoder.failed)
            result = to_bytes(&sites);
    }
    void *owned[] = {self.marks, self.entries.items, self.returns.items, self.blocks.items,
                     sites.items};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++)
        free(owned[i]);
    Py_buffer *views[] = {&code, &functions, &entries, &variables, &kinds};
    for (size_t i = 0; i < sizeof views / sizeof *views; i++)
        PyBuffer_Release(views[i]);
    return result;
}
