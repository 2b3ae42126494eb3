"""A constraint that blocks a cheaper method is left out or given a price, and the rest is planned afresh."""
