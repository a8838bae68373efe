"""The calibrated method: ranking and forecasts from measured errors."""
