"""The presets, reading config files, and the options of exports."""
