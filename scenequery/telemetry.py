"""Keeps the libraries that we use from reporting to their makers."""

import os

SWITCHES = (
    "ORT_DISABLE_TELEMETRY",  # Otherwise it stores a device id and sends events to Microsoft.
    "HF_HUB_DISABLE_TELEMETRY",  # Also obeyed by Transformers and by Xet downloads.
)


def turn_off() -> None:
    """Set the switches for this process and its children.

    Each library reads its switch once, on import, so this must run first. A Dask worker runs it
    when it imports the package to unpickle a task.
    """
    os.environ.update(dict.fromkeys(SWITCHES, "1"))
