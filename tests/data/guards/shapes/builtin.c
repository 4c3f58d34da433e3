#include "shape.h"

ENTRY { return GO(__builtin_cpu_supports(NAME)) ? wide(count) : plain(count); }
