#include "shape.h"

APART int work(int force) { return force || GO(ask() & BIT) ? wide(count) : plain(count); }

ENTRY { return work(count > 99); }
