"""Metrics and benchmark layouts."""
