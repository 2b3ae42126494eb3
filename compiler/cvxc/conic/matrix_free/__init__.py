"""Methods for programs too large to factor. They use only products with the data, and proximal maps."""
