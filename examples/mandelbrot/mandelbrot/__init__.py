"""Count the points of a grid that lie in the Mandelbrot set."""

from mandelbrot._kernel import count, level

__all__ = ["count", "level"]
