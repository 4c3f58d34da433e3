"""Adding levels to a hand-written conda-forge feedstock, line by line.

`update` is the way in: it has `parse` read the recipe, `edit` change it in memory, and `verify`
render it with the real builder. Each edit does nothing where the recipe is right already, so one
path serves a first run, a second run, and levels that were written by hand.
"""
