"""Each module here reads one file format."""
