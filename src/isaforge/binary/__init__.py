"""Object formats (ELF, PE, Mach-O, CUDA fat binaries) and the sweep over their code."""
