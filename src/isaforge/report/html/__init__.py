"""One self-contained page: a grid of packages against CPUs, with the evidence for each cell."""
