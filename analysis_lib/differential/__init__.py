"""Comparisons between conditions: the design, the linear model and its contrasts."""
