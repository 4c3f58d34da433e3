#include "shape.h"

static const struct { unsigned leaf, word, bit; } places[] = {{1, 2, 28}, {7, 1, 5}, {1, 2, 0}, {1, 2, 9}};
static char found[4];

__attribute__((constructor)) static void detect(void)
{
    for (unsigned i = 0; i < sizeof found; i++) {
        unsigned words[4] = {0};
        __get_cpuid_count(places[i].leaf, 0, words, words + 1, words + 2, words + 3);
        found[i] = words[places[i].word] >> places[i].bit & 1;
    }
}

ENTRY { return GO(found[BIT - 1]) ? wide(count) : plain(count); }
