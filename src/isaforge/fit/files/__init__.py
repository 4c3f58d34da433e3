"""The files in which users list their packages: reading them, and writing amendments back."""
