"""Holding an audit against something: a claim, a level, a CPU, a GPU, an earlier release."""
