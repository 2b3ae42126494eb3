"""The shipped problems and their data, as package data."""
