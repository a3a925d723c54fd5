"""A table with its specimens and metadata, and the counts and medians of populations."""
