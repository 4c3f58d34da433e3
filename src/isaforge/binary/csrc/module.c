/* The module isaforge.binary._native, and what its functions share. */

#include "native.h"

void grow(List *list)
{
    size_t room = list->room ? 2 * list->room : 1024;
    uint64_t *items = list->failed ? NULL : realloc(list->items, room * sizeof *items);
    list->failed = !items;
    if (items) {
        list->items = items;
        list->room = room;
    }
}

PyObject *to_bytes(const List *list)
{
    if (list->failed)
        return PyErr_NoMemory();
    return PyBytes_FromStringAndSize((const char *)list->items, list->count * sizeof *list->items);
}

static int as_items(PyObject *object, Py_buffer *view, size_t size)
{
    if (!object) { /* a later argument was refused */
        PyBuffer_Release(view);
        return 1;
    }
    if (PyObject_GetBuffer(object, view, PyBUF_SIMPLE) < 0)
        return 0;
    if (view->len && (view->len % size || (uintptr_t)view->buf % size)) {
        PyBuffer_Release(view);
        PyErr_Format(PyExc_ValueError, "expected an aligned array of %zu-byte items", size);
        return 0;
    }
    return Py_CLEANUP_SUPPORTED;
}

int as_words(PyObject *object, void *view)
{
    return as_items(object, view, sizeof(uint64_t));
}

int as_half_words(PyObject *object, void *view)
{
    return as_items(object, view, sizeof(uint32_t));
}

static PyMethodDef methods[] = {
    {"sweep", sweep, METH_VARARGS, "As isaforge.binary.decoding.portable.sweep."},
    {"link", link_nodes, METH_VARARGS, "As isaforge.binary.decoding.portable.link."},
    {"walk", walk, METH_VARARGS, "As isaforge.binary.decoding.portable.walk."},
    {"find_sites", find_sites, METH_VARARGS, "See isaforge.binary.decoding.sites."},
    {"spans", spans, METH_VARARGS, "See isaforge.binary.decoding.sites."},
    {"overwrite", overwrite, METH_VARARGS, "See isaforge.binary.decoding.sites."},
    {0},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, .m_name = "isaforge.binary._native", .m_size = -1, .m_methods = methods,
};

PyMODINIT_FUNC PyInit__native(void)
{
    return PyModule_Create(&definition);
}
