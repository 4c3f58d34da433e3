#include "shape.h"

static kernel volatile chosen = plain;

__attribute__((constructor)) static void choose(void)
{
    if (GO(ask() & BIT))
        chosen = wide;
}

ENTRY { return chosen(count); }
