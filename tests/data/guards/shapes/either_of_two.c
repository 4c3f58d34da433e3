#include "shape.h"

APART static int first(void) { return GO(ask() & HAS_AVX2); }
APART static int second(void) { return GO(ask() & BIT); }

ENTRY { return first() || second() ? wide(count) : plain(count); }
