"""Crashes and logs, explained: whose fault, which feature, and the way out."""
