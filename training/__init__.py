"""Trains the networks of the stage `evidence`. It is not part of the installed package."""
