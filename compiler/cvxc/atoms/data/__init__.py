"""These built-in functions serve only data and outputs, and have no conic form."""
