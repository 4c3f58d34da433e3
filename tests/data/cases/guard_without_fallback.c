#include "kernels.h"

int run(void) { return can_go_wide() ? wide(numbers, count) : -1; }
