"""The output folder: what it holds, and what a run may replace there."""
