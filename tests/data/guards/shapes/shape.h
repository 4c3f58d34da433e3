/* Each shape is one way in which a check picks a kernel, and exports `entry`. It is built three
   ways: right, with -DASKS_FOR_LESS (it asks for AVX and runs AVX2), and with -DINVERTED. */

#include <cpuid.h>

#define APART __attribute__((noinline, unused))
#ifdef __cplusplus
#define ENTRY extern "C" int entry(void)
#else
#define ENTRY int entry(void)
#endif

enum { HAS_AVX = 1, HAS_AVX2 = 2 };
#if defined ASKS_FOR_LESS
#define NAME "avx"
#define BIT HAS_AVX
#else
#define NAME "avx2"
#define BIT HAS_AVX2
#endif
#ifdef INVERTED
#define GO(answer) (!(answer))
#else
#define GO(answer) (!!(answer))
#endif

typedef int (*kernel)(int);
typedef int eight __attribute__((vector_size(32)));
static volatile eight numbers;
static volatile int count = 4;

APART static int plain(int n) { return n + count; }

APART __attribute__((target("avx2"))) static int wide(int n)
{
    numbers = numbers * numbers;
    return n;
}

static inline unsigned ask(void)
{
    unsigned a, b, c, d, low, high;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE) || !(c & bit_AVX))
        return 0;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    if ((low & 6) != 6)
        return 0;
    return HAS_AVX | (__get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_AVX2 ? HAS_AVX2 : 0);
}
