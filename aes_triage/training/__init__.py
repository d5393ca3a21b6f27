"""Fitting models and writing model folders."""
