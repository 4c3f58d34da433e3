#include "shape.h"

APART static kernel best(void) { return GO(ask() & BIT) ? wide : plain; }

ENTRY { return best()(count); }
