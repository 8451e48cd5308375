"""The kinds of export."""
