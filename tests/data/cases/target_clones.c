#include "kernels.h"

__attribute__((target_clones("avx2", "default"))) int sum(float *values, int n)
{
    for (int i = 0; i < n; i++)
        values[i] *= values[i];
    return values[0];
}

int run(void)
{
    static float values[64];
    return sum(values, count);
}
