#include "kernels.h"

#include <stdio.h>

int run(void)
{
    if (count < 0) {
        puts("bad count");
        return -1;
    }
    return wide(numbers, count) + 1;
}
