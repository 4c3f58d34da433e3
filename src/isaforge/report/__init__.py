"""Renders results for the terminal, as JSON and as HTML. Decides nothing."""
