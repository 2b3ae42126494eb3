"""The public classes, which are thin wrappers over internal records."""
