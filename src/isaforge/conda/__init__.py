"""Channels, solving, gates, selectors, and converting wheels."""
