"""A run folder: what it keeps, and the files in it that people read."""
