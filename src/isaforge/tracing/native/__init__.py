"""Running a command as another CPU without an emulator.

In each process's own copy of its code, a trap replaces every instruction that the CPU lacks. The
tracer answers CPUID, XGETBV and /proc/cpuinfo for that CPU. All else runs at its own speed.
"""
