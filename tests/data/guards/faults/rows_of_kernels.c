// Right. The answer picks a row of a table, and the next row is for a newer CPU.
#include "../shapes/shape.h"

APART __attribute__((target("avx512f"))) static int wider(int n)
{
    __asm__ volatile("vpxord %zmm0, %zmm0, %zmm0");
    return n;
}

struct row { kernel open, run; };
static const struct row rows[] = {{plain, plain}, {plain, wide}, {plain, wider}};
static const struct row *volatile chosen;

__attribute__((constructor)) static void choose(void) { chosen = rows + GO(ask() & HAS_AVX2); }

ENTRY { return chosen->open(count) + chosen->run(count); }
