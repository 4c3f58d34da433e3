#include "shape.h"

APART static int rank(void) { return GO(ask() & BIT) ? 4 : ask() & HAS_AVX ? 2 : 0; }

ENTRY
{
    switch (rank()) {
    case 0: return plain(1) + 1;
    case 1: return plain(2) * 3;
    case 2: return plain(3) - 5;
    case 3: return plain(4) ^ 7;
    case 4: return wide(count) + 9;
    case 5: return plain(5) | 11;
    }
    return 0;
}
