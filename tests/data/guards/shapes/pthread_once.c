#include "shape.h"

#include <pthread.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static kernel chosen;

static void choose(void) { chosen = GO(ask() & BIT) ? wide : plain; }

ENTRY
{
    pthread_once(&once, choose);
    return chosen(count);
}
