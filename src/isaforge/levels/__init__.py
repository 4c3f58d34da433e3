"""A level's names, its build numbers and its compiler flags, each said once."""
