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

enum { SIZE = 1024 };

int main(int argc, char **argv) {
    (void)argv;
    static float x[SIZE], y[SIZE];
    float sum = 0;
    for (int i = 0; i < SIZE; i++) x[i] = (float)(i * argc);
    for (int i = 0; i < SIZE; i++) y[i] += 2 * x[i];
    for (int i = 0; i < SIZE; i++) sum += y[i];
    printf("v%d %.0f\n", LEVEL, sum);
    return 0;
}
