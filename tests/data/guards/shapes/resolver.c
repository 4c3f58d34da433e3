#include "shape.h"

static kernel resolve(void) { return GO(ask() & BIT) ? wide : plain; }

int work(int n) __attribute__((ifunc("resolve")));

ENTRY { return work(count); }
