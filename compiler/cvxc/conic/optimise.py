"""The optimiser."""


def optimised(program, run):
    return ()
