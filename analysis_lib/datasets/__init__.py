"""Simulators of synapse and cytometry data with known ground truth."""
