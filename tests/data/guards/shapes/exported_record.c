#include "shape.h"

struct record { char vendor[16]; unsigned avx : 1, other : 5, wanted : 1; } record;

APART static void fill(struct record *into)
{
    into->avx = ask() & HAS_AVX;
    into->wanted = (ask() & BIT) != 0;
}

__attribute__((constructor)) static void set_up(void) { fill(&record); }

ENTRY { return GO(record.wanted) ? wide(count) : plain(count); }
