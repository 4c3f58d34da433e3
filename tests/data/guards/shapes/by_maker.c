#include "shape.h"

#include <string.h>

APART static unsigned features(void)
{
    unsigned last, name[4] = {0};
    __cpuid(0, last, name[0], name[2], name[1]);
    if (strcmp((char *)name, "GenuineIntel") && strcmp((char *)name, "AuthenticAMD"))
        return 0;
    return ask();
}

ENTRY { return GO(features() & BIT) ? wide(count) : plain(count); }
