#include "kernels.h"

int run(void)
{
    return __builtin_cpu_supports("avx2") ? wide(numbers, count) : plain(numbers, count);
}
