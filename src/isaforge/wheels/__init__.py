"""Variant labels, indexes, bundles and choosing a wheel to install."""
