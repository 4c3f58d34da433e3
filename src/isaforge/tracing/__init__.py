"""Running a command as another CPU, and seeing how each of its processes ends."""
