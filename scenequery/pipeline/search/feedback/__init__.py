"""Query by example, sharpened by relevance feedback."""
