#include "shape.h"

static __thread int known = -1;

ENTRY
{
    if (known < 0)
        known = ask();
    return GO(known & BIT) ? wide(count) : plain(count);
}
