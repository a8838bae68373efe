"""Pixels to one vector per patch: the grid, colour, MR-SAR texture and pretrained backbones."""
