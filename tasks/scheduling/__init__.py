"""How to compute it: the planner, the loop and the jobs."""
