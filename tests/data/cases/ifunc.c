#include "kernels.h"

static int (*resolve(void))(int *, int) { return can_go_wide() ? wide : plain; }

int sum(int *values, int n) __attribute__((ifunc("resolve")));

int run(void) { return sum(numbers, count); }
