/* Prints what CPUID answers for each pair of a leaf and a subleaf among the arguments. */
#include <cpuid.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    for (int i = 1; i + 1 < argc; i += 2) {
        unsigned a = 0, b = 0, c = 0, d = 0;
        __get_cpuid_count(strtoul(argv[i], 0, 0), strtoul(argv[i + 1], 0, 0), &a, &b, &c, &d);
        printf("%u %u %u %u\n", a, b, c, d);
    }
}
