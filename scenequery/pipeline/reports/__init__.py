"""Self-contained HTML pages: contact sheets, evaluations and experiments."""
