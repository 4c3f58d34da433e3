"""ELF: the programs and libraries of Linux."""
