#include "kernels.h"

int has_wide;

__attribute__((constructor)) static void detect(void) { has_wide = can_go_wide(); }

int run(void) { return has_wide ? wide(numbers, count) : plain(numbers, count); }
