"""These methods solve with a few rows or columns, and add those that the answer shows to be needed."""
