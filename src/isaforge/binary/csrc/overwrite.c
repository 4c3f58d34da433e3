/* Changing the instructions at sites, in a copy of their code. */

#include "native.h"

/* As in sites.py. An edit is one of these, or else the byte to begin the instruction with. */
enum edit { LEAVE, RESTORE, DROP_REP };

/* A REX prefix without bits changes nothing, wherever it stands. */
enum { REP = 0xF3, EMPTY_REX = 0x40, ESCAPE = 0x0F };

/* No gap in a span holds a whole page, which writing it would copy for nothing. */
enum { WIDEST_GAP = 4096, LONGEST_SPAN = 1 << 18 };

static bool has_every_kind(const Py_buffer *edits)
{
    if (edits->len != MOST_KINDS)
        PyErr_SetString(PyExc_ValueError, "expected one edit for each kind");
    return edits->len == MOST_KINDS;
}

PyObject *spans(PyObject *module, PyObject *arguments)
{
    Py_buffer sites, edits;
    if (!PyArg_ParseTuple(arguments, "O&y*", as_words, &sites, &edits))
        return NULL;
    PyObject *result = NULL;
    if (has_every_kind(&edits)) {
        const uint64_t *rows = sites.buf;
        List found = {0};
        for (size_t i = 0; i < sites.len / sizeof *rows && !found.failed; i++) {
            if (((const uint8_t *)edits.buf)[rows[i] & 0xFF] == LEAVE)
                continue;
            uint64_t at = rows[i] >> SITE_SHIFT;
            uint64_t *last = found.count ? &found.items[found.count - 2] : NULL;
            if (last && at < last[1] + WIDEST_GAP && at - last[0] < LONGEST_SPAN) {
                last[1] = at + LONGEST_INSTRUCTION;
            } else {
                append(&found, at);
                append(&found, at + LONGEST_INSTRUCTION);
            }
        }
        result = to_bytes(&found);
        free(found.items);
    }
    PyBuffer_Release(&sites);
    PyBuffer_Release(&edits);
    return result;
}

static void drop_rep(uint8_t *instruction, uint64_t room)
{
    for (uint64_t i = 0; i < room && i < LONGEST_INSTRUCTION && instruction[i] != ESCAPE; i++)
        if (instruction[i] == REP)
            instruction[i] = EMPTY_REX;
}

/* A site is left alone if the program has put another instruction there. */
static void edit_site(uint8_t *instruction, uint64_t room, uint8_t original, uint8_t edit,
                      uint8_t trap)
{
    if (*instruction != original && *instruction != trap)
        return;
    *instruction = edit == RESTORE || edit == DROP_REP ? original : edit;
    if (edit == DROP_REP)
        drop_rep(instruction, room);
}

PyObject *overwrite(PyObject *module, PyObject *arguments)
{
    Py_buffer code, sites, edits;
    unsigned long long offset;
    unsigned char trap;
    if (!PyArg_ParseTuple(arguments, "w*KO&y*b", &code, &offset, as_words, &sites, &edits, &trap))
        return NULL;
    bool is_valid = has_every_kind(&edits);
    const uint64_t *rows = sites.buf;
    for (size_t i = 0; is_valid && i < sites.len / sizeof *rows; i++) {
        uint64_t at = (rows[i] >> SITE_SHIFT) - offset;
        uint8_t edit = ((const uint8_t *)edits.buf)[rows[i] & 0xFF];
        if (at < (uint64_t)code.len && edit != LEAVE)
            edit_site((uint8_t *)code.buf + at, code.len - at, rows[i] >> 8, edit, trap);
    }
    PyBuffer_Release(&code);
    PyBuffer_Release(&sites);
    PyBuffer_Release(&edits);
    return is_valid ? Py_NewRef(Py_None) : NULL;
}
