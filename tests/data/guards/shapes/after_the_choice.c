#include "shape.h"

/* When it is inverted, the choice is right and a second call is not guarded. */
ENTRY
{
    int sum = ask() & BIT ? wide(count) : plain(count);
    return GO(1) ? sum : sum + wide(count);
}
