"""Vectors and labels to a probability per patch and concept."""
