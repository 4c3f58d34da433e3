"""Auditing a whole channel or index, and patching its metadata."""
