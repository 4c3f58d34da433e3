#include "shape.h"

struct context { int size; kernel open, run; };

APART static void speed_up(struct context *context) { context->run = wide; }

APART void set_up(struct context *context)
{
    context->open = context->run = plain;
    if (GO(ask() & BIT))
        speed_up(context);
}

ENTRY
{
    static struct context context;
    struct context *volatile hidden = &context;
    set_up(hidden);
    return hidden->run(count);
}
