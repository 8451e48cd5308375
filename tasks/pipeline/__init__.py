"""What to compute: a video's stages, their settings and their keys."""
