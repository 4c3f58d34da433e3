"""Channels: the user's settings for them, reading their indexes, and writing our own."""
