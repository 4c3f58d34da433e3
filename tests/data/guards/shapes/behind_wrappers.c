#include "shape.h"

APART static int inner(int n) { return n < 0 ? -1 : wide(n) + 1; }
APART static int outer(int n) { return inner(n) + 1; }

ENTRY { return GO(ask() & BIT) ? outer(count) : plain(count); }
