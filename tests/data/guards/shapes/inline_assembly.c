#include "shape.h"

ENTRY
{
    if (!GO(ask() & BIT))
        return plain(count);
    __asm__ volatile("vpaddd %%ymm0, %%ymm0, %%ymm0" ::: "xmm0");
    return 0;
}
