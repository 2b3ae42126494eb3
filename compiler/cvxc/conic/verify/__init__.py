"""The verifier, which alone sets a status. It imports no method and no presolve."""
