"""What is stored about photos, and bringing it up to date."""
