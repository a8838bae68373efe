"""Pretrained networks, their graphs and their weights."""
