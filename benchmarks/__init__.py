"""Benchmarks that go through the public functions. Run each with `python -m benchmarks.NAME --help`."""
