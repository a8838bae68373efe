"""A collection, its concepts, and the answers to queries on it."""
