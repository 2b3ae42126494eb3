"""Numbers: from a program to a verified answer. Nothing here knows the language."""
