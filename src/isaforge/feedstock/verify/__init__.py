"""Checking an edit with the real builder, before it is written."""
