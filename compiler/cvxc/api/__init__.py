"""This package holds the public classes, which are thin wrappers over internal records."""
