"""Several columns: consensus clusters, their annotation, and the saved model."""
