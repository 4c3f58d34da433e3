#include "shape.h"

static int wanted(void) { return GO(ask() & BIT); }
static int always(void) { return 1; }

static const struct { int (*fits)(void); kernel run; } choices[] = {{wanted, wide}, {always, plain}};

ENTRY
{
    for (unsigned i = 0; i < sizeof choices / sizeof *choices; i++)
        if (choices[i].fits())
            return choices[i].run(count);
    return -1;
}
