"""One request, from finding its videos to writing their exports."""
