/* Asking iced-x86 about a form of instruction that has not been met before. */

#include "decoder.h"

Form forms[MOST_FORMS] = {{.role = INVALID}};
static unsigned form_count = 1;
_Atomic uint16_t form_of_key[1 << KEY_BITS];
_Atomic Simple simple[2][1 << 16];

/* Questions come in bursts, and each wait for the GIL can take milliseconds, so once it is
 * taken it is kept for this many bytes of code. */
enum { BYTES_UNDER_GIL = 1 << 18 };

const Form *ask(Decoder *self, const uint8_t *window, uint32_t key, uint64_t at)
{
    if (self->failed)
        return forms;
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
    if (index == MOST_FORMS) {
        PyErr_SetString(PyExc_OverflowError, "too many forms of instruction");
        self->failed = true;
        return forms;
    }
    if (index == form_count)
        forms[form_count++] = (Form){low, high, role};
    atomic_store_explicit(&form_of_key[key], index + 1, memory_order_release);
    return &forms[index];
}
