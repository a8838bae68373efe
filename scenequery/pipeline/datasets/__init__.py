"""Labelled images, read as shares of each patch."""
