"""Find what moves in a video."""
