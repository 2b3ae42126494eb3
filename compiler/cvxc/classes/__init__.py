"""Each class of problem has its rules, its solver and its way back. Start at `ProblemClass` in `convex.py`."""
