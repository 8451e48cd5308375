"""The stages, the planner, and the jobs that Dask runs."""
