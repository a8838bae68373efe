"""Concepts that the user paints."""
