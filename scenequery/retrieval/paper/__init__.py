"""Vogel and Schiele's method: the binomial model and its two stages."""
