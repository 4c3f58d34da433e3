"""Finding the instructions in machine code, and the features that each needs."""
