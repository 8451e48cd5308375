"""Reading videos and frame folders; writing masks, videos and reports."""
