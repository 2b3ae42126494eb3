"""Many solves of one model: over values of its parameters, and over folds of its rows."""
