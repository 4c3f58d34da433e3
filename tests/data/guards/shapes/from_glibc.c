#include "shape.h"

#include <sys/platform/x86.h>

ENTRY { return GO(BIT == HAS_AVX ? CPU_FEATURE_ACTIVE(AVX) : CPU_FEATURE_ACTIVE(AVX2)) ? wide(count) : plain(count); }
