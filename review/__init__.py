"""The page of `motionmask review`, and the local server behind it."""
