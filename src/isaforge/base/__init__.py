"""What every layer needs and none owns: errors, files, text, progress, programs, downloads."""
