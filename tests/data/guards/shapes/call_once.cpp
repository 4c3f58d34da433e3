#include "shape.h"

#include <mutex>

static std::once_flag once;
static bool fast;

ENTRY
{
    std::call_once(once, [] { fast = ask() & BIT; });
    return GO(fast) ? wide(count) : plain(count);
}
