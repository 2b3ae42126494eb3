"""This package shows the records of solves and sweeps as text, HTML, JSON, files and pictures."""
