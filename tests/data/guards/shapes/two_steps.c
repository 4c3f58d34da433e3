#include "shape.h"

static unsigned features;
static kernel volatile chosen;

APART static void detect(void) { features = ask(); }
APART static void choose(void) { chosen = GO(features & BIT) ? wide : plain; }

void set_up(void)
{
    detect();
    choose();
}

ENTRY
{
    set_up();
    return chosen(count);
}
