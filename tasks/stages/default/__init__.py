"""The stages of the presets `default` and `fast`."""
