#include "shape.h"

#include <stdio.h>
#include <string.h>

APART static int is_listed(void)
{
    char line[4096];
    int found = 0;
    FILE *file = fopen("/proc/cpuinfo", "r");
    while (file && fgets(line, sizeof line, file))
        if (strstr(line, " " NAME))
            found = 1;
    if (file)
        fclose(file);
    return found;
}

ENTRY { return GO(is_listed()) ? wide(count) : plain(count); }
