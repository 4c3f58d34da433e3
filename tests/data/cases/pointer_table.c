#include "kernels.h"

static const struct { const char *name; int (*sum)(int *, int); } tables[] = {
    {"plain", plain}, {"wide", wide},
};
static volatile int offset;

int run(void) { return tables[can_go_wide() + offset].sum(numbers, count); }
