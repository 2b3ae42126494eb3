"""How a verified optimum moves with the numbers of its program."""
