"""The rules that make a feature required. `table` lists them, and the other modules hold them."""
