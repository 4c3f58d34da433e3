"""What is known about x86-64 features, levels, CPUs and the compiler flags that ask for them."""
