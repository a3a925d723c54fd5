"""Transforms, their selection, and quantization."""
