"""Libraries of an exact shape, written in assembly so that no compiler rearranges them."""

from support.programs import need, run

USE = {
    "sse2": "addsd %xmm1, %xmm0",
    "sse4_1": "pmulld %xmm1, %xmm0",
    "popcnt": "popcnt %r10d, %r10d",
    "avx": "vaddsd %xmm1, %xmm0, %xmm0",
    "avx2": "vpaddd %ymm1, %ymm0, %ymm0",
    "fma": "vfmadd132sd %xmm2, %xmm1, %xmm0",
    "f16c": "vcvtph2ps %xmm1, %xmm0",
}
ORDINARY = "call a@PLT; call b@PLT; call c@PLT"
FALLBACK = "8: dec %esi; jnz 8b"
"""A loop, which shows that a way round a call does work of its own."""


def function(name, *lines):
    """A name that begins with a capital is exported."""
    head = f".globl {name}; .protected {name}\n" if name[0].isupper() else ""
    body = "\n".join(lines)
    return f"""
        .text; {head}.type {name}, @function
        {name}: .cfi_startproc
        {body}
        ret; .cfi_endproc; .size {name}, . - {name}
    """


def either(test, first, second=FALLBACK):
    """Run `first` if `test` leaves the zero flag clear, and otherwise `second`."""
    return f"{test}; jz 1f; {first}; ret; 1: {second}"


def table(bodies, name="table"):
    """A function for each body, and a table of them."""
    names = [f"{name}{index}" for index in range(len(bodies))]
    rows = f'.section .data.rel.ro, "aw"; .balign 8; {name}: .quad {", ".join(names)}\n'
    return "".join(map(function, names, bodies)) + rows


def calling(name="table"):
    return f"lea {name}(%rip), %rax; call *(%rax, %rdi, 8)"


def variables(*names):
    return "".join(f".bss; .balign 64; {name}: .zero 512\n" for name in names)


def constructor(name, *lines):
    return function(name, *lines) + f'.section .init_array, "aw"; .quad {name}\n'


ASK = "mov %rbx, %r11; mov $7, %eax; xor %ecx, %ecx; cpuid; mov %ebx, %eax; mov %r11, %rbx"
HAS_AVX2 = "call ask; test $32, %eax"
CHECK = function("ask", ASK)
HIDDEN_CHECK = CHECK + function("Configure", "call ask; mov %eax, (%rdi)")
"""A check whose answer goes into its caller's object, so that it may explain any kernel."""
KERNEL = function("kernel", USE["avx2"])


def assemble(folder, source):
    (folder / "case.s").write_text(source + '\n.section .note.GNU-stack, ""\n')
    run(need("gcc"), "-shared", "-nostdlib", folder / "case.s", "-o", folder / "case.so")
    return (folder / "case.so").read_bytes()
