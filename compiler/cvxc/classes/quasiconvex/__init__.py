"""A quasiconvex program is convex at each level of its objective, once its ratios are multiplied out."""
