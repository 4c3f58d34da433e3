"""Working out the lines that give a feedstock its levels."""
