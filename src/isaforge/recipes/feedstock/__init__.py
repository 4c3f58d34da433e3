"""A spec as a whole conda-forge feedstock."""
