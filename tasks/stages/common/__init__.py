"""The stages that all methods share."""
