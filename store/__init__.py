"""Zarr results under content keys."""
