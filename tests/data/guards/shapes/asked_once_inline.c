#include "shape.h"

static int ready, fast;

static inline int is_fast(void)
{
    if (!ready) {
        fast = GO(ask() & BIT);
        ready = 1;
    }
    return fast;
}

int other(int n) { return is_fast() ? n : plain(n); }

ENTRY { return is_fast() ? wide(count) : plain(count); }
