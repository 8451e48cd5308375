"""The score by which `best` keeps a candidate."""
