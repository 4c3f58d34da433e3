#include "shape.h"

APART static int work(int n, unsigned features) { return GO(features & BIT) ? wide(n) : plain(n); }

ENTRY { return work(count, ask()); }
