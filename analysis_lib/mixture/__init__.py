"""The Gaussian mixture, and fitting it to one column or many."""
