"""Joins the three stages to files: images, datasets, models, the index and reports."""
