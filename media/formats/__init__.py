"""Decoding video and image files."""
