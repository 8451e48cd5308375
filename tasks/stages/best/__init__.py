"""The stages that the preset `best` adds."""
