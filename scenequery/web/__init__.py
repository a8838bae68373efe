"""The local web app, a thin front on the Python API."""
