#include "kernels.h"

#include <stdlib.h>

struct context { int wide; };

APART struct context *create(void)
{
    struct context *context = malloc(sizeof *context);
    context->wide = can_go_wide();
    return context;
}

APART int use(struct context *context)
{
    return context->wide ? wide(numbers, count) : plain(numbers, count);
}

int run(void) { return use(create()); }
