"""The stages that apply the user's corrections."""
