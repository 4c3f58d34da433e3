#include "shape.h"

static const struct { const char *name; kernel run; } table[] = {{"plain", plain}, {"wide", wide}};
static int level;

__attribute__((constructor)) static void choose(void) { level = GO(ask() & BIT); }

ENTRY { return table[level].run(count); }
