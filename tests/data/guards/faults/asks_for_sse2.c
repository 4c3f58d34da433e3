// The guard asks for what every CPU has.
#include "parts/squares.h"
WIDE SQUARES(wide)
SQUARES(plain)
int entry(void) { return __builtin_cpu_supports("sse2") ? wide() : plain(); }
