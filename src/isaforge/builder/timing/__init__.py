"""Whether the levels are worth it: timing them, and saying what the times mean."""
