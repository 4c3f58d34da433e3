#include "shape.h"

#include <stdlib.h>

static unsigned mask = -1;

void restrict_features(unsigned allowed) { mask = allowed; }

APART static unsigned features(void)
{
    const char *forced = getenv("FEATURES");
    return forced ? atoi(forced) : ask() & mask;
}

ENTRY { return GO(features() & BIT) ? wide(count) : plain(count); }
