"""From object ids to regions, classes, tracks and events."""
