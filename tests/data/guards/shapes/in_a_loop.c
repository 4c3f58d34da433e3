#include "shape.h"

ENTRY
{
    int sum = 0, fast = GO(ask() & BIT);
    for (int i = 0; i < count; i++)
        sum += fast && i > 1 ? wide(i) : plain(i);
    return sum;
}
