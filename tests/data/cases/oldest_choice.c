/* A check picks one of two kernels. An older CPU has a fallback, in one of several ways, or none. */
#include "kernels.h"

typedef int (*kernel)(int *, int);

APART __attribute__((target("sse4.1"))) static int narrow(int *values, int n)
{
    __m128i product = _mm_mullo_epi32(_mm_loadu_si128((__m128i *)values), _mm_set1_epi32(n));
    __asm__("" : "+x"(product));
    return _mm_cvtsi128_si32(product);
}

#if defined FALLBACK_COPIED
static struct table { kernel others[40], sum; } table, defaults = {.sum = plain};
#define sum table.sum
#elif defined FALLBACK_INITIAL
static kernel volatile sum = plain;
#else
static kernel volatile sum;
#endif

__attribute__((constructor)) static void choose(void)
{
    unsigned a, b, c, d;
    __cpuid(1, a, b, c, d);
#ifdef FALLBACK_COPIED
    __builtin_memcpy(&table, &defaults, sizeof table * (count > 0));
#endif
    if (can_go_wide())
        sum = wide;
    else if (c & bit_SSE4_1)
        sum = narrow;
#if defined FALLBACK_CHOSEN
    else
        sum = plain;
#elif defined FALLBACK_NONE
    else
        __builtin_trap();
#endif
}

int run(void)
{
#ifdef FALLBACK_TESTED
    if (!sum)
        return plain(numbers, count);
#endif
    return sum(numbers, count);
}
