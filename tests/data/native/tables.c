/* Data in .text that decodes as instructions, in the ways that hand-written assembly keeps it. */
#include <stdio.h>

#define LOOKS_LIKE_CODE \
    "vpaddd %ymm0, %ymm1, %ymm2; popcnt %eax, %eax; cpuid; lzcnt %eax, %eax; tzcnt %eax, %eax; ret\n"

extern const unsigned char after_return[], in_a_function[], variable[], after_a_call[];
void skips(void);

__asm__(".text\n"
        "returns: ret\n"
        "after_return: " LOOKS_LIKE_CODE
        "skips: .cfi_startproc; jmp 1f\n"
        "in_a_function: " LOOKS_LIKE_CODE "1: ret; .cfi_endproc\n"
        ".type variable, @object\n"
        "variable: " LOOKS_LIKE_CODE ".size variable, . - variable\n"
        ".type dies, @function\n"
        "dies: call abort@PLT\n"
        "after_a_call: " LOOKS_LIKE_CODE);

int main(void)
{
    const unsigned char *tables[] = {after_return, in_a_function, variable, after_a_call};
    skips();
    for (int table = 0; table < 4; table++, puts(""))
        for (int i = 0; i < 19; i++)
            printf("%02x", tables[table][i]);
}
