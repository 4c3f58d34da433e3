#include "kernels.h"

/* The bytes of `vpaddd ymm0, ymm0, ymm0; ret`, as a table and as bytes that are jumped over. */
__asm__(".text\n.p2align 4\ntable: .byte 0xc5, 0xfd, 0xfe, 0xc0, 0xc3, 0x06, 0x07, 0x27\n");

int run(void)
{
    int first;
    __asm__ volatile("movl table(%%rip), %0; jmp 1f; .byte 0xc5, 0xfd, 0xfe, 0xc0; 1:" : "=r"(first));
    return first;
}
