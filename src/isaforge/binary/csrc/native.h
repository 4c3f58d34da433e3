/* The hot loops. portable.py does the audit's in Python too, and says what each returns. */

#ifndef ISAFORGE_NATIVE_H
#define ISAFORGE_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* As in forms.py. An edge keeps its kind in its low bits. */
enum role { PLAIN, LEA, STORE, CALLS, BRANCHES, JUMPS, STOPS, PADS, INVALID };
enum kind { CALL, ADDRESS, READ, WRITE, POINTER, NEXT };
enum { KIND_BITS = 3, KIND_MASK = 7, UNLISTED = 1, UNDECODED = 2 };

enum { LONGEST_INSTRUCTION = 15, KEY_BITS = 23 };

/* `measure` looks at no more than this many bytes, whatever they are. */
enum { WINDOW = 32 };

typedef struct {
    unsigned length; /* 0 if no instruction is encoded like this */
    uint32_t key;    /* all that decides which instruction this is, without its operands */
    enum { NO_TARGET, BRANCH_TARGET, MEMORY_TARGET } target;
    int32_t distance; /* from the end of the instruction to its target */
} Shape;

Shape measure(const uint8_t window[WINDOW]);

/* Whether these two bytes, with the W of a REX before them, decide all of a shape but its distance. */
bool is_simple(const uint8_t opcode[2]);

bool is_tzcnt(uint32_t key);

static inline int32_t int32_at(const uint8_t *bytes)
{
    return (int32_t)(bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24);
}

/* A growing array. Running out of memory sets `failed`, and drops what is added. */
typedef struct {
    uint64_t *items;
    size_t count, room;
    bool failed;
} List;

void grow(List *list);
PyObject *to_bytes(const List *list);

static inline void append(List *list, uint64_t item)
{
    if (list->count == list->room)
        grow(list);
    if (!list->failed)
        list->items[list->count++] = item;
}

/* A converter for PyArg_ParseTuple's "O&": a buffer that is safe to read as 64-bit or 32-bit items. */
int as_words(PyObject *object, void *view);
int as_half_words(PyObject *object, void *view);

PyObject *sweep(PyObject *module, PyObject *arguments);
PyObject *link_nodes(PyObject *module, PyObject *arguments);
PyObject *walk(PyObject *module, PyObject *arguments);

/* A site is a word: an instruction's offset in its file, its first byte, and its kind. */
enum { SITE_SHIFT = 16, MOST_KINDS = 256 };

PyObject *find_sites(PyObject *module, PyObject *arguments);
PyObject *spans(PyObject *module, PyObject *arguments);
PyObject *overwrite(PyObject *module, PyObject *arguments);

#endif
