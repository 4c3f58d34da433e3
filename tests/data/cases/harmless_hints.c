#include "kernels.h"

int run(void)
{
    int zeros;
    __asm__ volatile("endbr64; prefetchw (%2); pause; tzcnt %1, %0"
                     : "=r"(zeros) : "r"(count), "r"(numbers));
    return zeros;
}
