"""PE: the programs and DLLs of Windows."""
