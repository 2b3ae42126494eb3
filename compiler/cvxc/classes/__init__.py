"""A model that is not convex as written may be a geometric or a quasiconvex program."""
