#include "kernels.h"

static int (*volatile sum)(int *, int) = plain;

__attribute__((constructor)) static void choose(void)
{
    if (can_go_wide())
        sum = wide;
}

int run(void) { return sum(numbers, count); }
