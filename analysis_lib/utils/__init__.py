"""Validation, arrays, formatting, name matching, random streams, threads and results."""
