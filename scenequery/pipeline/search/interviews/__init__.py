"""Questions put to the user one at a time. All that follows is worked out from the kept answers."""
