#include "shape.h"

#include <stdlib.h>

struct context { long size; int features; };

APART struct context *create(void)
{
    struct context *context = malloc(sizeof *context);
    context->features = ask();
    return context;
}

APART int use(struct context *context) { return GO(context->features & BIT) ? wide(count) : plain(count); }

ENTRY { return use(create()); }
