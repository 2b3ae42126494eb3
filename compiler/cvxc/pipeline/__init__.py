"""The stages in order: inputs, compile, assemble, solve and audit."""
