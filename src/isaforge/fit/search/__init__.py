"""The one search, which knows neither conda nor PyPI: solve, audit, exclude, and solve again."""
