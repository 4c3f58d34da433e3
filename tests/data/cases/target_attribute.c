#include "kernels.h"

int run(void) { return wide(numbers, count); }
