#include "kernels.h"

/* An old CPU runs LZCNT as BSR: no fault, and the wrong answer. */
__attribute__((target("lzcnt"))) int run(void)
{
    volatile unsigned zeros = _lzcnt_u32(count);
    if (zeros != 25)
        __builtin_trap();
    return 0;
}
