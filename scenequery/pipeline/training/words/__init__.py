"""Distilling SigLIP 2 into a word head. Most of it needs the extra `words`."""
