#include "kernels.h"

static volatile int supported;

int run(void)
{
    supported = can_go_wide();
    return wide(numbers, count);
}
