#include "kernels.h"

static int (*const table[])(int *, int) = {plain, wide};

int run(void) { return table[count > 0](numbers, count); }
