#include "kernels.h"

static float floats[64] = {1.5f};

int run(void)
{
    int n = count, sum = __builtin_popcount(n);
    for (int i = 0; i < n; i++)
        sum += (int)__builtin_floorf(floats[i] * floats[i] + 1) + (numbers[i] << (n & i));
    return sum;
}
