#include "shape.h"

struct methods { kernel open, run; };
static const struct methods modest = {plain, plain}, fast = {plain, wide};
static const struct methods *volatile chosen;

APART static void choose(void) { chosen = GO(ask() & BIT) ? &fast : &modest; }

APART static int work(int n) { return chosen->open(n) + chosen->run(n); }

ENTRY
{
    choose();
    return work(count);
}
