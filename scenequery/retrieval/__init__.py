"""Probabilities to ranked images and a forecast."""
