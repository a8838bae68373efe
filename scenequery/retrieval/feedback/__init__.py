"""Relevance feedback: rank a collection from a few labelled examples, and choose what to ask."""
