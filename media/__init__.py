"""Reading videos and frame folders."""
