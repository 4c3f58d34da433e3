"""The conda back end of the search. It serves `fit`, `selector` and the conda plugin."""
