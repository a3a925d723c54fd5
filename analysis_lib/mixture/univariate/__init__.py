"""Maximum likelihood for one column, by Newton's method on binned data."""
