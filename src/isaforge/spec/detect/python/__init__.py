"""What the files of a Python project say."""
