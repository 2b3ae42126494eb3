"""This package reads data, from Python and from files, as tables with named axes."""
