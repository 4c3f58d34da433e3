/* Plain C with no intrinsics: the level alone decides how many points one instruction handles. */

#include <Python.h>

#if defined(__AVX512F__)
#define LEVEL 4
#elif defined(__AVX2__)
#define LEVEL 3
#elif defined(__SSE4_2__)
#define LEVEL 2
#else
#define LEVEL 1
#endif

enum { BLOCK = 128 };

/* Of BLOCK points along one row, from column `first`, how many stay bounded. */
static int bounded(int first, int width, float y, int iterations) {
    float x[BLOCK], re[BLOCK] = {0}, im[BLOCK] = {0};
    for (int i = 0; i < BLOCK; i++)
        x[i] = -2.0f + 3.0f * ((float)first + (float)i) / (float)width;

    /* A point that escapes overflows and never returns, so the loop needs no branch. */
    for (int step = 0; step < iterations; step++)
        for (int i = 0; i < BLOCK; i++) {
            float next = re[i] * re[i] - im[i] * im[i] + x[i];
            im[i] = 2.0f * re[i] * im[i] + y;
            re[i] = next;
        }

    int inside = 0;
    for (int i = 0; i < BLOCK; i++)
        inside += (i < width - first) & (re[i] * re[i] + im[i] * im[i] <= 4.0f);
    return inside;
}

static PyObject *count(PyObject *module, PyObject *args) {
    int width, height, iterations;
    if (!PyArg_ParseTuple(args, "iii:count", &width, &height, &iterations))
        return NULL;

    long long inside = 0;
    for (int row = 0; row < height; row++) {
        float y = -1.0f + 2.0f * (float)row / (float)height;
        for (long long first = 0; first < width; first += BLOCK)
            inside += bounded((int)first, width, y, iterations);
    }
    return PyLong_FromLongLong(inside);
}

static PyObject *level(PyObject *module, PyObject *unused) { return PyLong_FromLong(LEVEL); }

static PyMethodDef methods[] = {
    {"count", count, METH_VARARGS, "count(width, height, iterations): the points in the set."},
    {"level", level, METH_NOARGS, "The x86-64 level that this module was compiled for."},
    {NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_kernel", NULL, 0, methods};

PyMODINIT_FUNC PyInit__kernel(void) { return PyModuleDef_Init(&definition); }
