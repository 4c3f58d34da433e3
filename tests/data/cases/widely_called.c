/* Workers, reached only through a table, share a function that needs AVX2. The check's answer is
   kept in an object, and is acted on only with -DCHOOSES. */
#include "kernels.h"

#include <stdlib.h>

struct settings { int is_wide; };

#ifdef CHOOSES
#define SUM (settings->is_wide ? wide(numbers, count) : plain(numbers, count))
#else
#define SUM wide(numbers, count)
#endif

#define WORKER(n) \
    static int work##n(struct settings *settings) \
    { \
        volatile float scale = rand(); \
        srand(n); \
        return SUM * scale; \
    }

WORKER(0) WORKER(1) WORKER(2) WORKER(3) WORKER(4) WORKER(5) WORKER(6) WORKER(7) WORKER(8)

static int (*workers[])(struct settings *) = {
    work0, work1, work2, work3, work4, work5, work6, work7, work8};

struct settings *configure(struct settings *settings)
{
    settings->is_wide = can_go_wide();
    return settings;
}

int run(void)
{
    struct settings settings = {0};
    return workers[count % 9](&settings);
}
