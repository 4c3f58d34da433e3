"""Recipes, feedstocks, gates, selectors, the solver and channels."""
