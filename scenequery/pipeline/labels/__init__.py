"""Readers of annotation tools' exports. `layout.open_source` picks the right one."""
