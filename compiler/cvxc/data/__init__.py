"""Data from Python and from files, as tables with named axes."""
