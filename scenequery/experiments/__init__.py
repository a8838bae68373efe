"""What `scenequery run` can run."""
