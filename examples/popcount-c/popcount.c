/* Count the set bits of standard input. From v2 on, that is one instruction a byte. */

#include <stdio.h>

#if defined(__AVX512F__)
#define LEVEL 4
#elif defined(__AVX2__)
#define LEVEL 3
#elif defined(__SSE4_2__)
#define LEVEL 2
#else
#define LEVEL 1
#endif

int main(void) {
    unsigned long bits = 0;
    for (int byte; (byte = getchar()) != EOF;)
        bits += __builtin_popcount(byte);
    printf("x86-64-v%d: %lu bits\n", LEVEL, bits);
    return 0;
}
