#include "shape.h"

static kernel volatile chosen = wide;

__attribute__((constructor)) static void choose(void)
{
    if (!GO(ask() & BIT))
        chosen = plain;
}

ENTRY { return chosen(count); }
