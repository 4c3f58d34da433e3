#include "shape.h"

APART static int features(void)
{
    static int known = -1;
    if (known < 0)
        known = ask();
    return known;
}

ENTRY { return GO(features() & BIT) ? wide(count) : plain(count); }
