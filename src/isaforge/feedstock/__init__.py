"""Adding levels to a hand-written conda-forge feedstock, line by line.

`update` is the way in. It reads a `feedstock`, works out the whole `edit` in memory, has the real
builder `verify` it, writes it, and then gives the result a `review`.

A recipe is read in layers: the lines of a `source` file, their `outline`, the values of their
`expressions`, and from those the `outputs` and `scripts`. Each step of the edit has a module, and
does nothing where the recipe is right already, so one path serves a first run, a second run, and
levels that were written by hand.
"""
