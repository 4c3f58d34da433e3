#include "shape.h"

static int first(int n);
static kernel volatile chosen = first;

static int first(int n)
{
    chosen = GO(ask() & BIT) ? wide : plain;
    return chosen(n);
}

ENTRY { return chosen(count); }
