"""Results as text, JSON, files and pictures."""
