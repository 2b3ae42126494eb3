"""These passes go from model to model: rewrite rules, DCP analysis, and reduction to cones."""
