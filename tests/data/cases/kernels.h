/* What the cases are made of. Each case exports `int run(void)`, which is its ordinary use. */

#include <cpuid.h>
#include <immintrin.h>

#define APART __attribute__((noinline))

static volatile int count = 64;
static int numbers[64] = {1, 2, 3};

APART __attribute__((unused)) static int plain(int *values, int n)
{
    int sum = 0;
    for (int i = 0; i < n; i++)
        sum += values[i];
    return sum;
}

/* Needs AVX2, though its name does not say so. */
APART __attribute__((unused, target("avx2"))) static int wide(int *values, int n)
{
    __m256i sum = _mm256_setzero_si256();
    for (int i = 0; i + 8 <= n; i += 8)
        sum = _mm256_add_epi32(sum, _mm256_loadu_si256((__m256i *)(values + i)));
    __asm__("" : "+x"(sum)); /* or else the compiler sees that one lane is enough */
    return _mm256_extract_epi32(sum, 0);
}

APART __attribute__((unused)) static int can_go_wide(void)
{
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_AVX2;
}

/* A properly dispatched kernel elsewhere in the file must not excuse the rest of it. */
#ifdef WITH_UNRELATED_CHECK
APART __attribute__((target("avx512f"))) static int widest(int *values)
{
    return _mm512_reduce_add_epi32(_mm512_loadu_si512(values));
}

int unrelated(int *values)
{
    return __builtin_cpu_supports("avx512f") ? widest(values) : values[0];
}
#endif
