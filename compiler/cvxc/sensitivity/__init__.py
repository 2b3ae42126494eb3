"""The derivative of an expression at the solution in a parameter, by the implicit function theorem."""
