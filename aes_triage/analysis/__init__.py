"""Tendency analysis: what kinds of text a model is unsure about, and which to score next."""
