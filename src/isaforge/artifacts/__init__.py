"""Wheels, conda packages and environments: their members and what they claim."""
