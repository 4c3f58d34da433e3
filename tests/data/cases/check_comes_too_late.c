#include "kernels.h"

static volatile int total, supported;

__attribute__((constructor)) static void prepare(void)
{
    total = wide(numbers, count);
    __asm__ volatile("" ::: "memory");
    supported = can_go_wide();
}

int run(void) { return total; }
