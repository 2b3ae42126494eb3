"""A numeric program is solved here: methods propose, and `verify` decides. Nothing here knows the language."""
