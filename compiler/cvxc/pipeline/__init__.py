"""The driver runs the stages in order: inputs, check, compile and solve."""
