"""Gating the packages of a published channel, by a patch to its index."""
