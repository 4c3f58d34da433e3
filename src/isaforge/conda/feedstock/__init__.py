"""Adding levels to a hand-written conda-forge feedstock, line by line.

Reading: `source`, `outline`, `expressions`, `recipe`, `variants`, `outputs`, `scripts`, `jobs`.
Editing: `edit` joins `numbers`, `strings`, `unlevelled`, `gating`, `flags` and `removal`.
Checking: `render` asks the real builder, `compare` judges its answer, `review` warns.
`update` is the way in.
"""
